import { existsSync, openSync, readSync } from 'node:fs';

const SCHEDSTAT = '/proc/thread-self/schedstat';

/** Gives a function that says how many ms this thread has waited for a CPU. Linux only: elsewhere 0. */
function cpuWaitClock() {
  if (!existsSync(SCHEDSTAT)) return () => 0;
  // It is kept open, so that it can be read when no descriptor is free.
  const fd = openSync(SCHEDSTAT, 'r');
  const bytes = Buffer.alloc(128);
  return () => bytes.toString('latin1', 0, readSync(fd, bytes, 0, bytes.length, 0)).split(' ')[1] / 1e6;
}

/**
 * Measures the longest gap between the ticks of a timer. Time spent waiting for a CPU is the machine's doing, and is left
 * out. Time spent blocked, as in a write to a full pipe, counts.
 */
export function watchPauses(tickMs) {
  const cpuWait = cpuWaitClock();
  function clock() {
    const [waited, time] = [cpuWait(), performance.now()];
    // The thread may have lost its CPU between the two readings.
    return cpuWait() === waited ? time - waited : clock();
  }
  let last = clock();
  let longest = 0;
  function tick() {
    const time = clock();
    longest = Math.max(longest, time - last);
    last = time;
  }
  setInterval(tick, tickMs).unref();
  return {
    longest: () => (tick(), longest),
    /** Runs `work` without counting the time that it takes. */
    excusing(work) {
      tick();
      work();
      last = clock();
    },
  };
}
