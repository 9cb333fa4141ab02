import { createSupervisor } from '../../index.js';
import { onSignal, printOutcome, type Job, type Signal, type Verdict } from './job.js';

/** Runs it under a supervisor of its own, prints its state, and returns once every task and worker has stopped. */
export async function executeAsCall(job: Job): Promise<Verdict> {
  const { reporter } = job;
  const sup = await createSupervisor({ serial: job.serial, logger: reporter.logger });
  sup.on('task.event', (event) => reporter.hear(event));
  const handle = sup.spawn(job.workflow, job.input);
  let signal: Signal | undefined;
  onSignal((name) => {
    signal = name;
    handle.cancel(new Error(`Interrupted by ${name}.`));
  });
  reporter.follow(handle);
  const outcome = await handle.outcome;
  reporter.stop();
  try {
    // First, as stopping may take seconds, and a second Ctrl-C would lose the state.
    await printOutcome(job, outcome);
  } finally {
    await sup.stop();
  }
  if (outcome.status === 'ok') {
    const { ended, failed } = reporter.items;
    return failed > 0 ? { failedItems: `${failed} of ${ended} items failed.` } : {};
  }
  if (signal) reporter.say(`overtree: Cancelled by ${signal}.`);
  return { error: outcome.error, signal };
}
