import { createRequire } from 'node:module';
import type { default as PTimeout, Options } from 'p-timeout';
import { systemClock, type Clock } from './clock.js';

let pTimeout: typeof PTimeout | undefined;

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
  // Loaded by the first wait, which keeps it off the way to the first result. It refuses 0.
  pTimeout ??= (createRequire(import.meta.url)('p-timeout') as { default: typeof PTimeout }).default;
  return pTimeout(settled, {
    milliseconds: Math.max(ms, Number.MIN_VALUE),
    fallback: () => false,
    customTimers,
  });
}
