/** A pool rests before it tries to start a worker again, so its calls may fail for this long after a shortage. */
const REST_MS = 3000;
/** A process may run on for a moment after the signal has been sent. */
const SIGNAL_MS = 100;

/** Removes the first that passes `test`, and says whether there was one. */
function useUp(list, test) {
  const index = list.findIndex(test);
  if (index >= 0) list.splice(index, 1);
  return index >= 0;
}

/**
 * The faults that were done to the supervisor from outside, and the failures that they account for. A worker runs one
 * call at a time, so a kill or a freeze accounts for one at most. Times are those of `Date.now()`.
 */
export class Excuses {
  /** `{ pid, at }`. The time tells apart two processes that have had the same pid. */
  kills = [];
  /** `{ actor, executions, until }`, of those that are never continued. `executions` were seen on the worker. */
  freezes = [];
  /** `{ from, until }`. */
  shortages = [];

  wasKilled({ code, reason, signal, message, at }, began) {
    if (code !== 'ERR_WORKER_CRASH' || reason !== 'signal' || signal !== 'SIGKILL') return false;
    const pid = Number(/\(pid (\d+)\)/.exec(message)?.[1]);
    return useUp(this.kills, (kill) => kill.pid === pid && kill.at >= began - SIGNAL_MS && kill.at <= at);
  }

  /** The error of an actor's method does not say which execution it was. */
  wasFrozen({ code, timeout, execution }, began, actor) {
    if (code !== 'ERR_TASK_TIMEOUT' || timeout === undefined) return false;
    return useUp(this.freezes, (freeze) =>
      actor ? freeze.actor === actor && began <= freeze.until : freeze.executions.has(execution),
    );
  }

  hadNoProgram({ code, reason, message, at }) {
    return (
      code === 'ERR_PROGRAM' &&
      reason === 'start' &&
      /EMFILE/.test(message) &&
      this.shortages.some(({ from, until }) => at >= from && at <= until + REST_MS)
    );
  }

  hadNoWorker({ status, code, message, at }) {
    return (
      status === 'crashed' &&
      code === 'ERR_WORKER_START' &&
      /EMFILE|too many open files|file descriptors/i.test(message) &&
      this.shortages.some(({ from, until }) => at >= from && at <= until + REST_MS)
    );
  }
}
