import pTimeout, { type Options } from 'p-timeout';
import { systemClock, type Clock } from './clock.js';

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
  return pTimeout(settled, {
    // It refuses 0.
    milliseconds: Math.max(ms, Number.MIN_VALUE),
    fallback: () => false,
    customTimers,
  });
}
