import { setImmediate as nextTurn } from 'node:timers/promises';

/** A clock that moves only when it is told to. */
export function manualClock() {
  let time = 0;
  const timers = new Set();
  return {
    now: () => time,
    after(ms, callback) {
      const timer = { at: time + ms, callback };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    get pending() {
      return timers.size;
    },
    /** Fires the timers that fall due, in order, and lets the promises that each starts run out. */
    async advance(ms = 0) {
      const end = time + ms;
      for (;;) {
        await settle();
        const [first] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        if (!first) break;
        timers.delete(first);
        time = first.at;
        first.callback();
      }
      time = end;
    },
  };
}

/** In-process children wait for nothing but promises, and the tree pauses for at most one turn at a time. */
export async function settle() {
  for (let turn = 0; turn < 4; turn++) await nextTurn();
}
