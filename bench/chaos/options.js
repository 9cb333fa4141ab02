import { parseArgs } from 'node:util';

/** A fault that costs a worker takes a thousand times as long as a call, so a long run has no more than this of them. */
const MOST_FAULTS = 600;

/**
 * `faults` is the share of calls that cost a worker, and `rounds` is how often each of the slow faults comes. The run
 * fails if it takes more than `minutes`.
 */
export function readOptions() {
  const names = ['tasks', 'seed', 'faults', 'rounds', 'minutes'];
  const { values } = parseArgs({
    options: Object.fromEntries(names.map((name) => [name, { type: 'string' }])),
  });
  const given = Object.entries(values).map(([name, text]) => {
    if (!(Number(text) >= 0)) throw new Error(`--${name} must be a number, but is "${text}".`);
    return [name, Number(text)];
  });
  const tasks = Number(values.tasks ?? 1_000_000);
  return {
    tasks,
    seed: 1,
    faults: Math.min(0.0005, MOST_FAULTS / tasks),
    rounds: Math.max(2, Math.ceil(Math.sqrt(tasks) / 100)),
    minutes: Math.max(20, Math.ceil(tasks / 200_000)),
    ...Object.fromEntries(given),
  };
}
