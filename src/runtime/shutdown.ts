import { formatDuration } from '../../supervisor/duration.js';
import { settlesWithin } from '../../supervisor/wait.js';
import type { Runtime } from './runtime.js';

/** After the kills, how long teardowns get before they are left behind. */
const LAST_WORDS_MS = 250;

/** Stops everything in order. Without `drain`, calls are cancelled instead of awaited. */
export async function shutDown(runtime: Runtime, timeout: number, drain: boolean): Promise<void> {
  const { roster, pools, tree } = runtime;
  roster.hold('stopping', true);
  const orderly = stopInOrder(runtime, drain);
  if (!(await settlesWithin(orderly, timeout))) {
    runtime.phase = 'refusing';
    const killed = tree.root.kill();
    roster.cancelAll(new Error(`The supervisor did not stop within ${formatDuration(timeout)}.`), true);
    await Promise.all([killed, pools.close(true)]);
    await settlesWithin(Promise.all([roster.drained(), release(runtime)]), LAST_WORDS_MS);
  }
  runtime.phase = 'stopped';
  roster.close();
}

async function stopInOrder(runtime: Runtime, drain: boolean): Promise<void> {
  const { roster, pools, tree } = runtime;
  const hasIntake = [...tree.root.children.values()].some(({ plan }) => plan.intake);
  if (drain && hasIntake && tree.root.alive) {
    runtime.phase = 'closing';
    await tree.root.stopIntake();
  }
  if (runtime.admitsLate) runtime.phase = 'draining';
  if (drain) {
    await roster.drained();
    await tree.actors.emptied();
  }
  await tree.root.stop();
  if (runtime.admitsLate) runtime.phase = 'refusing';
  roster.cancelAll(runtime.failure ?? new Error('The supervisor is stopping.'), false);
  await roster.drained();
  await Promise.all([pools.close(false), release(runtime)]);
}

function release(runtime: Runtime): Promise<unknown> {
  const onError = (error: unknown): void =>
    runtime.complain('Something failed to close with the supervisor.', error);
  return Promise.all([runtime.storage.close(onError), runtime.resources.close()]);
}
