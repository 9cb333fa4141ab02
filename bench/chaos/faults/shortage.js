import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { optionsFor } from '../plan.js';
import { killBusy } from './signals.js';

/** Adds every free descriptor to `held`, and then gives back `left` of them. */
function takeDescriptors(held, left) {
  try {
    for (;;) held.push(openSync(devNull, 'r'));
  } catch (error) {
    if (error.code !== 'EMFILE') throw error;
  }
  for (const fd of held.splice(0, left)) closeSync(fd);
}

/** The host has no descriptors, or too few, while workers of every kind die and have to be replaced. */
export async function shortage(scene, random, round) {
  const { calls, excuses, injected } = scene;
  const left = round % 2 === 0 ? 0 : 1 + Math.floor(12 * random());
  const ms = 200 + 400 * random();
  const excuse = { from: Date.now(), until: Infinity };
  excuses.shortages.push(excuse);

  const held = [];
  takeDescriptors(held, left);
  // A worker that dies frees its own.
  const retake = setInterval(takeDescriptors, 5, held, left);
  killBusy(scene);
  const exits = ['thread', 'process'].flatMap((isolation) => {
    const exit = { does: 'exit', priority: 1, options: optionsFor(isolation, 'exit') };
    return [exit, exit, exit, { actor: isolation, does: 'exit' }].map((plan) => calls.make(plan));
  });
  await sleep(ms);
  clearInterval(retake);
  for (const fd of held) closeSync(fd);
  excuse.until = Date.now();
  injected('descriptor shortages');
  await Promise.all(exits);
}
