import { optionsFor } from '../plan.js';
import { describeEnd } from '../tasks.js';

export const WIDTH = 5000;
export const MOST_TRIES = 5;

/** Where the parent runs, and where its children do. */
const PLACES = [
  ['thread', 'thread'],
  ['process', 'auto'],
  ['inline', 'auto'],
  ['thread', 'auto'],
  ['process', 'process'],
];

/** False if another fault ended the parent before it had all its children. Otherwise it waits for each of them to end. */
async function cancelOnce({ sup, calls, judge }, [parentPlace, childPlace]) {
  const plan = {
    does: 'wide',
    cancelAfter: 100,
    child: { count: WIDTH, options: { isolation: childPlace } },
    options: optionsFor(parentPlace, 'wide'),
  };
  const began = Date.now();
  let [parent, spawned, ended, allEnded] = [undefined, false, 0, undefined];
  const children = new Promise((resolve) => (allEnded = resolve));
  const listeners = [
    sup.on('task.event', ({ execution }) => {
      if (execution.id !== parent.id) return;
      spawned = true;
      setTimeout(parent.cancel, plan.cancelAfter);
    }),
    sup.on('task.end', ({ execution, outcome }) => {
      if (execution.parentId !== parent.id) return;
      judge.hearOrphan(describeEnd(outcome), began);
      if (++ended === WIDTH) allEnded();
    }),
  ];
  const { status } = await calls.make(plan, (handle) => (parent = handle));
  if (spawned) await children;
  for (const unsubscribe of listeners) unsubscribe();
  return spawned && status === 'cancelled';
}

export async function cancelWide(scene, _, round) {
  for (let tries = 0; tries < MOST_TRIES; tries++)
    if (await cancelOnce(scene, PLACES[round % PLACES.length])) return scene.injected('wide cancels');
}
