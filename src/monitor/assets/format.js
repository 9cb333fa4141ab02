const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (value) => whole.format(value);
export const compact = (value) => short.format(value < 10 ? Math.round(10 * value) / 10 : Math.round(value));
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
export const clock = (at) => new Date(at).toLocaleTimeString('en-GB');

export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds >= 86_400) return `${Math.floor(seconds / 86_400)}d ${Math.floor(seconds / 3600) % 24}h`;
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
  if (seconds >= 60) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  if (seconds >= 1) return `${Number((ms / 1000).toFixed(1))} s`;
  return `${ms < 10 ? Number(ms.toPrecision(2)) : Math.round(ms)} ms`;
}

/** The path of the child of the tree that a pool belongs to. Undefined for a pool that tasks share. */
export const ownerOf = (poolName) => /^child:(.*)/s.exec(poolName)?.[1];

/** Cancels are not failures. */
export const failed = ({ error, timeout, crashed, rejected }) => error + timeout + crashed + rejected;

/** The `[name, figures]` of each task, the most called first. */
export function busiest({ byName }) {
  const calls = (task) => task.ok + failed(task) + task.cancelled + task.running + task.queued;
  return Object.entries(byName).sort(([, a], [, b]) => calls(b) - calls(a));
}
