import type { default as PTimeout, Options } from 'p-timeout';
import { systemClock, type Clock } from './clock.js';
import { lazily } from './descriptors.js';

/** Few workers ever need it. A supervisor loads it as it starts, because it cannot restart or stop without. */
export const loadTimeouts = lazily<{ default: typeof PTimeout }>('p-timeout');

/** Whether `work` settled, either way, within `ms`. */
export async function settlesWithin(
  work: Promise<unknown>,
  ms: number,
  clock: Clock = systemClock,
): Promise<boolean> {
  const settled = work.then(
    () => true,
    () => true,
  );
  const customTimers = {
    setTimeout: (callback: () => void, delay: number) => clock.after(delay, callback),
    clearTimeout: (cancel?: () => void) => cancel?.(),
  } as unknown as Options<boolean>['customTimers'];
  return loadTimeouts().default(settled, {
    // It refuses 0.
    milliseconds: Math.max(ms, Number.MIN_VALUE),
    fallback: () => false,
    customTimers,
  });
}
