import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ROOT } from './index.js';

/** `FILE:LINE:`, as a frame has it, of the line that ends with the comment `marker`. */
export function lineOf(marker, file = join(ROOT, 'test/fixtures/stuck.js')) {
  const index = readFileSync(file, 'utf8')
    .split('\n')
    .findIndex((line) => line.endsWith(`// ${marker}`));
  if (index < 0) throw new Error(`No line of ${file} is marked "${marker}".`);
  return `${basename(file)}:${index + 1}:`;
}

/** For a result that is an error, an event or an outcome. */
function hasActivity(result) {
  const { activity = 'native' } = result.error ?? result;
  return activity !== 'native';
}

/** For what a program has printed. */
export const wasAsked = ({ stdout }) => !stdout.includes('could not be asked');

/**
 * A worker has 45 ms to say where it is, and a busy machine may not let it. So `attempt` is repeated until the worker
 * was heard. The last result is returned all the same, for the test to fail on.
 */
export async function heard(attempt, wasHeard = hasActivity) {
  for (let tries = 1; ; tries++) {
    const result = await attempt();
    if (wasHeard(result) || tries === 10) return result;
  }
}
