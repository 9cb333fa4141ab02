import { failed } from './snapshot.js';

export const WINDOW_MS = 5 * 60_000;
/** Rates that are worked out from two snapshots a moment apart are mostly noise. */
const SHORTEST_STEP_MS = 400;

/** The figures of the last few minutes, one sample for each snapshot. */
export class History {
  /** `{ at, all, byName, joined }`. A sample is `joined` if it follows the one before with no gap. */
  samples = [];
  #previous;

  add(at, health) {
    const before = this.#previous;
    if (before && health.uptimeMs - before.uptimeMs < SHORTEST_STEP_MS) return;
    const seconds = before ? (health.uptimeMs - before.uptimeMs) / 1000 : 0;
    const figures = (now, then) => ({
      ok: before && (now.ok - (then?.ok ?? 0)) / seconds,
      failed: before && (failed(now) - (then ? failed(then) : 0)) / seconds,
      queued: now.queued,
      running: now.running,
      ...(now.runMs?.p99 > 0 && now.runMs),
    });
    const earlier = new Map(Object.entries(before?.tasks.byName ?? {}));
    const last = this.samples.at(-1)?.byName;
    const tasks = Object.entries(health.tasks.byName).map(([name, now]) => [
      name,
      reuse(last?.get(name), figures(now, earlier.get(name))),
    ]);

    this.samples = this.samples.filter((sample) => sample.at < at && at - sample.at <= WINDOW_MS);
    this.samples.push({
      at,
      all: figures(health.tasks, before?.tasks),
      byName: new Map(tasks),
      joined: before !== undefined,
    });
    this.#previous = health;
  }

  /** What comes next may be from another run of the service, whose counts start again. */
  interrupt() {
    this.#previous = undefined;
  }
}

/** Of a thousand tasks most are idle, and the samples of such a task share one object. */
function reuse(old, fresh) {
  const keys = Object.keys({ ...old, ...fresh });
  return old && keys.every((key) => old[key] === fresh[key]) ? old : fresh;
}
