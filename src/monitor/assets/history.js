import { busiest, failed } from './format.js';

export const WINDOW_MS = 5 * 60_000;
export const MOST_TASKS = 50;

/** The figures of the last few minutes, one sample for each snapshot. */
export class History {
  /** `{ at, all, byName, joined }`. A sample is `joined` if it follows the one before with no gap. */
  samples = [];
  #previous;

  add(at, health) {
    const before = this.#previous;
    const seconds = before ? (health.uptimeMs - before.uptimeMs) / 1000 : 0;
    const figures = (now, then) => ({
      ok: seconds > 0 ? (now.ok - (then?.ok ?? 0)) / seconds : undefined,
      failed: seconds > 0 ? (failed(now) - (then ? failed(then) : 0)) / seconds : undefined,
      queued: now.queued,
      running: now.running,
      runMs: now.runMs?.p99 > 0 ? now.runMs : undefined,
    });
    const earlier = new Map(Object.entries(before?.tasks.byName ?? {}));
    const tasks = busiest(health.tasks).slice(0, MOST_TASKS);

    this.samples = this.samples.filter((sample) => sample.at < at && at - sample.at <= WINDOW_MS);
    this.samples.push({
      at,
      all: figures(health.tasks, before?.tasks),
      byName: new Map(tasks.map(([name, now]) => [name, figures(now, earlier.get(name))])),
      joined: seconds > 0,
    });
    this.#previous = health;
  }

  /** What comes next may be from another run of the service, whose counts start again. */
  interrupt() {
    this.#previous = undefined;
  }
}
