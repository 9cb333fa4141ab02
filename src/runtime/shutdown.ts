import { startTimer } from '../../supervisor/base/clock.js';
import { formatDuration } from '../../supervisor/base/duration.js';
import { settlesWithin } from '../../supervisor/base/wait.js';
import type { Runtime } from './runtime.js';

/** After the kills, how long teardowns get before they are left behind. */
const LAST_WORDS_MS = 250;
/** The share of a stop's timeout after which keyed actors save what they can, however far the drain has got. */
const LET_GO_AT = 0.75;

/** Stops everything in order. Without `drain`, calls are cancelled instead of awaited. */
export async function shutDown(runtime: Runtime, timeout: number, drain: boolean): Promise<void> {
  const { lifecycle, pools, tree } = runtime;
  const { live } = runtime.calls;
  live.hold('stopping', true);
  const orderly = stopInOrder(runtime, drain);
  const lastChance = startTimer(LET_GO_AT * timeout, () => tree.actors.letGo());
  const inTime = await settlesWithin(orderly, timeout);
  lastChance?.close();
  if (!inTime) {
    lifecycle.advance('refusing');
    runtime.journal?.letGo();
    const killed = tree.root.kill();
    const reason = new Error(`The supervisor did not stop within ${formatDuration(timeout)}.`);
    await Promise.all([killed, live.cancelAll(reason, true), pools.close(true)]);
    await settlesWithin(Promise.all([live.drained(), release(runtime)]), LAST_WORDS_MS);
  }
  lifecycle.advance('stopped');
  live.close();
}

async function stopInOrder(runtime: Runtime, drain: boolean): Promise<void> {
  const { lifecycle, pools, tree } = runtime;
  const { live } = runtime.calls;
  const hasIntake = [...tree.root.children.values()].some(({ plan }) => plan.intake);
  if (drain && hasIntake && tree.root.alive) {
    lifecycle.advance('closing');
    await tree.root.stopIntake();
  }
  lifecycle.advance('draining');
  runtime.journal?.drain();
  if (drain) {
    await live.drained();
    await live.methodsAnswered();
  }
  runtime.journal?.letGo();
  await tree.root.stop();
  lifecycle.advance('refusing');
  await live.cancelAll(lifecycle.failure ?? new Error('The supervisor is stopping.'), false);
  await live.drained();
  await Promise.all([pools.close(false), release(runtime)]);
}

function release(runtime: Runtime): Promise<unknown> {
  const onError = (error: unknown): void =>
    runtime.logs.complain('Something failed to close with the supervisor.', error);
  return Promise.all([
    runtime.storage.close(onError),
    runtime.resources.close(),
    runtime.tree.programsGone,
    runtime.journal?.close().catch(onError),
  ]);
}
