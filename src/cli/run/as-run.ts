import { randomUUID } from 'node:crypto';
import { ignore } from '../../../supervisor/base/deferred.js';
import { fieldOf } from '../../../supervisor/base/errors.js';
import { leaveRuns } from '../../extension.js';
import { createSupervisor, type Outcome, type RunHandle, type Runs } from '../../index.js';
import { forStartedRuns, type RecordedChild } from '../../journal/contract.js';
import { FAILED_ITEMS } from '../../workflow/contract.js';
import { quoted, type JournalAddress } from '../journal-address.js';
import { inspecting, journalAt } from '../open-journal.js';
import { waitOf } from '../runs/words.js';
import { onSignal, printOutcome, type Job, type Signal, type Verdict } from './job.js';

const LOOK_EVERY_MS = 250;
/** A wait that ends sooner needs no explaining. */
const LONG_WAIT_MS = 10_000;

/** Starts the run of this id, or goes on with it, or prints how it ended. A signal leaves it to be resumed. */
export async function executeAsRun(job: Job, address: JournalAddress, given?: string): Promise<Verdict> {
  const { reporter } = job;
  const runId = given ?? randomUUID();
  const again = `run this command again${given === undefined ? ` with --run-id ${runId}` : ''}`;
  const journal = forStartedRuns(journalAt(address, [job.workflow]));
  const sup = await createSupervisor({ serial: job.serial, logger: reporter.logger, journal });
  sup.on('task.event', (event) => reporter.hear(event));
  const signalled = new Promise<Signal>(onSignal);

  let end: Outcome<object> | Signal;
  try {
    const handle = await start(sup.runs, job, runId, address);
    if (given === undefined) reporter.say(`overtree: The id of this run is ${runId}.`);
    if (['ok', 'failed', 'cancelled'].includes(handle.status))
      reporter.say(`overtree: Run "${runId}" had already ended, so nothing was run.`);
    reporter.follow();
    const watch = explainWaits(sup.runs, handle, job);
    end = await Promise.race([handle.outcome, signalled]);
    clearInterval(watch);
    leaveRuns(sup);
    reporter.stop();
    // First, as stopping may take seconds, and a second Ctrl-C would lose it.
    if (typeof end !== 'string') await printOutcome(job, end);
    else reporter.say(`overtree: Stopped by ${end}. Run "${runId}" is kept. To go on with it, ${again}.`);
  } finally {
    await sup.stop();
  }

  if (typeof end === 'string') return { signal: end };
  if (end.status !== 'ok') {
    const retry = `overtree runs retry ${quoted(runId)}${address.flags}`;
    return {
      error: end.error,
      advice: `To go on from the steps that succeeded, use "${retry}", and ${again}.`,
    };
  }
  const failed = await inspecting(address, async (stored) =>
    failedItems((await stored.show(runId)).children),
  );
  return failed > 0 ? { failedItems: `${failed} ${failed === 1 ? 'item' : 'items'} failed.` } : {};
}

async function start(
  runs: Runs,
  job: Job,
  runId: string,
  address: JournalAddress,
): Promise<RunHandle<object>> {
  try {
    return await runs.start(job.workflow, job.input, { runId });
  } catch (error) {
    if (fieldOf(error as Error, 'code') !== 'ERR_RUN_CONFLICT') throw error;
    const show = `overtree runs show ${quoted(runId)}${address.flags}`;
    throw new Error(
      `Run "${runId}" was started with other inputs, or of another workflow: "${show}" has them. ` +
        'Give the same ones to go on with it, or another --run-id for a new run.',
      { cause: error },
    );
  }
}

/** Says what the run waits for, each time that it begins a long wait. It would otherwise seem to hang. */
function explainWaits(runs: Runs, handle: RunHandle, { reporter, workflow }: Job): NodeJS.Timeout {
  let wasWaiting = false;
  const explain = async (): Promise<void> => {
    const waiting = await runs.list({ status: 'waiting', task: workflow.name });
    const run = waiting.find(({ runId }) => runId === handle.id);
    if (run && (run.wakeAt ?? Infinity) - Date.now() > LONG_WAIT_MS)
      reporter.say(`overtree: Waiting ${waitOf(run)}. Ctrl-C leaves the run to be resumed.`);
  };
  return setInterval(() => {
    const isWaiting = handle.status === 'waiting';
    if (isWaiting && !wasWaiting) explain().catch(ignore);
    wasWaiting = isWaiting;
  }, LOOK_EVERY_MS);
}

/** From the journal, as items that ended before this process began have sent it no events. */
async function failedItems(children: readonly RecordedChild[]): Promise<number> {
  let failed = 0;
  for (const child of children) {
    if (child.kind === 'step' && child.name === FAILED_ITEMS && child.status === 'error')
      failed += Number(fieldOf((await child.read()) as Error, 'failed') ?? 0);
    else if (child.children.length > 0) failed += await failedItems(child.children);
  }
  return failed;
}
