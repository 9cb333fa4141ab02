import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { thread } from '../../../../fixtures/keyed-actors.js';
import { memoryLogger, start, tempDir, until } from '../../../../support/index.js';

/**
 * A supervisor with the keyed actor `lists`, which may not restart anything. `onCreate`, `onDispose` and the code given
 * to `run` are run in the worker, so they cannot use variables from around them.
 */
export async function withLists(
  t,
  { actor = thread, keyed = {}, onCreate, onDispose, spec, ...options } = {},
) {
  const { before = [], after = [], ...rest } = options;
  const dir = tempDir(t);
  const logger = memoryLogger();
  const args = { dir, onCreate: onCreate?.toString(), onDispose: onDispose?.toString() };
  const children = [...before, { id: 'lists', actor, args, keyed, ...spec }, ...after];
  const sup = await start(t, { intensity: 0, logger, children, ...rest });
  const list = (key) => sup.actor('lists', key);
  const notes = () => logger.lines.filter(({ level }) => level === 'info').map(({ message }) => message);
  return {
    sup,
    logger,
    list,
    notes,
    run: (key, body, input) => list(key).evaluate(String(body), input),
    noted: (note) => until(() => notes().includes(note)),
    open: (gate) => writeFileSync(join(dir, gate), ''),
    census: () => sup.health().keyedActors.find(({ path }) => path === 'lists'),
  };
}

/** The values of `calls`, with an error's code, or else its message, in place of each that fails. */
export async function settled(calls) {
  const results = await Promise.allSettled(calls);
  return results.map(({ value, reason }) => reason?.code ?? reason?.message ?? value);
}
