const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const day = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short' });
const time = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });

export const count = (value) => whole.format(value);
export const compact = (value) => short.format(value < 10 ? Math.round(10 * value) / 10 : Math.round(value));
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/** The facts that there are, on one line. */
export const joined = (...facts) => facts.filter(Boolean).join(' · ');

/** The time of day, after the date unless that is today. */
export function clock(at) {
  const today = new Date(at).toDateString() === new Date().toDateString();
  return today ? time.format(at) : `${day.format(at)} ${time.format(at)}`;
}

export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds >= 86_400) return `${Math.floor(seconds / 86_400)}d ${Math.floor(seconds / 3600) % 24}h`;
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
  if (seconds >= 60) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  if (seconds >= 1) return `${Number((ms / 1000).toFixed(1))} s`;
  return `${ms < 10 ? Number(ms.toPrecision(2)) : Math.round(ms)} ms`;
}

/** What a worker was found doing, to follow "is" or "was". */
export const ACTIVITIES = { computing: 'computing', waiting: 'waiting', native: 'in a native call' };
