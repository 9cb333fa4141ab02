import { formatDuration } from '../../supervisor/base/duration.js';
import { settlesWithin } from '../../supervisor/base/wait.js';
import type { Runtime } from './runtime.js';

/** After the kills, how long teardowns get before they are left behind. */
const LAST_WORDS_MS = 250;

/** Stops everything in order. Without `drain`, calls are cancelled instead of awaited. */
export async function shutDown(runtime: Runtime, timeout: number, drain: boolean): Promise<void> {
  const { live, pools, tree } = runtime;
  live.hold('stopping', true);
  const orderly = stopInOrder(runtime, drain);
  if (!(await settlesWithin(orderly, timeout))) {
    runtime.phase = 'refusing';
    const killed = tree.root.kill();
    live.cancelAll(new Error(`The supervisor did not stop within ${formatDuration(timeout)}.`), true);
    await Promise.all([killed, pools.close(true)]);
    await settlesWithin(Promise.all([live.drained(), release(runtime)]), LAST_WORDS_MS);
  }
  runtime.phase = 'stopped';
  live.close();
}

async function stopInOrder(runtime: Runtime, drain: boolean): Promise<void> {
  const { live, pools, tree } = runtime;
  const hasIntake = [...tree.root.children.values()].some(({ plan }) => plan.intake);
  if (drain && hasIntake && tree.root.alive) {
    runtime.phase = 'closing';
    await tree.root.stopIntake();
  }
  if (runtime.admitsLate) runtime.phase = 'draining';
  if (drain) {
    await live.drained();
    await tree.actors.emptied();
  }
  await tree.root.stop();
  if (runtime.admitsLate) runtime.phase = 'refusing';
  live.cancelAll(runtime.failure ?? new Error('The supervisor is stopping.'), false);
  await live.drained();
  await Promise.all([pools.close(false), release(runtime)]);
}

function release(runtime: Runtime): Promise<unknown> {
  const onError = (error: unknown): void =>
    runtime.complain('Something failed to close with the supervisor.', error);
  return Promise.all([runtime.storage.close(onError), runtime.resources.close()]);
}
