// The milliseconds that a new supervisor takes to read a run's recorded children and replay them, for each size of run.
import { setTimeout as sleep } from 'node:timers/promises';
import { defineTask } from 'overtree';
import { median } from '../support/measure.js';
import { open } from './open.js';

const { at, sizes, rounds } = JSON.parse(process.argv[2]);
let childrenRun = 0;
let onReplayed;

const increment = defineTask({ name: 'increment', run: (count) => (childrenRun++, count + 1) });
const counter = defineTask({
  name: 'counter',
  async run(children, ctx) {
    for (let count = 0; count < children;) count = await ctx.run(increment, count);
    onReplayed();
    for (;;) await ctx.waitFor('again');
  },
});

/** From `wake` until the body is past its last child. */
async function time(wake) {
  const sup = await open(at, [counter]);
  const replayed = new Promise((resolve) => (onReplayed = resolve));
  const began = performance.now();
  await wake(sup.runs);
  await replayed;
  const ms = performance.now() - began;
  while ((await sup.runs.list({ status: ['queued', 'running'] })).length > 0) await sleep(10);
  await sup.stop();
  return ms;
}

const resume = (size) => time((runs) => runs.signal(`run-${size}`, 'again'));

for (const size of sizes) await time((runs) => runs.start(counter, size, { runId: `run-${size}` }));
const recorded = childrenRun;
// Otherwise the small run would be timed on colder code, which would flatter the growth.
for (const size of sizes) await resume(size);
const times = sizes.map(() => []);
for (let round = 0; round < rounds; round++)
  for (const [index, size] of sizes.entries()) times[index].push(await resume(size));
if (childrenRun !== recorded) throw new Error('A recorded child has run again.');
console.log(JSON.stringify(times.map(median)));
