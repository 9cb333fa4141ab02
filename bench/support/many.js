// Stopping and restarting very many things at once, for probe.js.
import { setTimeout as sleep } from 'node:timers/promises';
import { createSupervisor } from 'overtree';
import { parentOfMany } from './many-tasks.js';
import { watchPauses } from './pauses.js';

async function timeAndPause(count, work) {
  globalThis.gc();
  const pauses = watchPauses(1);
  const began = performance.now();
  await work();
  const total = performance.now() - began;
  return { total, each: (1000 * total) / count, pause: pauses.longest() };
}

/** Nothing public tells of a call's release but a drain, so the time includes stopping the workers. */
export async function cancelMany(parentPlace, childPlace, count) {
  const sup = await createSupervisor({ logger: false, pools: { thread: { size: 2 } } });
  const controller = new AbortController();
  const options = { isolation: parentPlace, signal: controller.signal };
  const parent = sup.run(parentOfMany, { count, isolation: childPlace }, options);
  parent.catch((error) => {
    if (!controller.signal.aborted) throw error;
  });

  const children = () => sup.health().tasks.byName.waiter ?? { running: 0, queued: 0 };
  const running = childPlace === 'thread' ? 2 : count;
  while (children().running < running || children().queued < count - running) await sleep(50);

  const figures = await timeAndPause(count, () => (controller.abort(), sup.stop({ timeout: '10m' })));
  const { cancelled } = children();
  if (cancelled !== count) throw new Error(`${cancelled} of ${count} children were cancelled.`);
  return figures;
}

/** The children crash in the order in which they started. */
export async function restartMany(strategy, count) {
  const exits = [];
  const restarted = new Set();
  let allRestarted;
  const done = new Promise((resolve) => (allRestarted = resolve));
  const specs = Array.from({ length: count }, (_, index) => ({
    id: `child-${index}`,
    start({ exit }) {
      if (exits[index] && restarted.add(index).size === count) allRestarted();
      exits[index] = exit;
    },
  }));

  const dynamic = strategy === 'simple_one_for_one';
  const children = dynamic ? [] : specs;
  const sup = await createSupervisor({ logger: false, strategy, intensity: Infinity, children });
  if (dynamic) for (const spec of specs) await sup.startChild(spec);

  const error = new Error('The connection was lost.');
  const figures = await timeAndPause(count, async () => {
    for (const exit of [...exits]) exit(error);
    await done;
    // This waits its turn behind any exit that the supervisor has yet to deal with.
    await sup.startChild({ id: 'last', start() {} });
  });
  const down = sup.whichChildren().filter(({ state }) => state !== 'running').length;
  if (down > 0) throw new Error(`${down} of ${count} children are not running.`);
  return figures;
}
