import { invalidOption, type Rule } from './options.js';

/** Milliseconds, `Infinity`, or text such as `'250ms'`, `'5s'`, `'10m'` or `'1h'`. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h'}`;

/** The same, or days, such as `'30d'`. It is for what no single timer has to count, so it may be over 24 days. */
export type LongDuration = Duration | `${number}d`;

const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const DAY = 24 * UNITS.h;
const LONGEST_WAIT = 36_500 * DAY;

/** Node's timers fire at once past this, a little under 25 days. */
export const LONGEST_TIMER = 2 ** 31 - 1;

/** A service gives call after call the same text. */
let latest = { text: '1ms', ms: 1 };

function millisecondsIn(text: string): number {
  if (text === latest.text) return latest.ms;
  const match = /^(\d+(?:\.\d+)?)(ms|s|m|h)$/.exec(text);
  latest = { text, ms: match ? Number(match[1]) * UNITS[match[2] as keyof typeof UNITS] : NaN };
  return latest.ms;
}

/** Parses a duration to milliseconds. */
export const duration: Rule<number> = (value, name) => {
  const ms = typeof value === 'string' ? millisecondsIn(value) : value;
  if (typeof ms !== 'number' || !(ms >= 0)) {
    throw invalidOption(name, "milliseconds, Infinity, or text such as '250ms', '5s', '10m' or '1h'", value);
  }
  if (ms > LONGEST_TIMER && ms !== Infinity) throw invalidOption(name, 'at most 24 days, or Infinity', value);
  return ms;
};

export const positiveDuration: Rule<number> = (value, name) => {
  const ms = duration(value, name);
  if (ms === 0) throw invalidOption(name, 'more than 0 (Infinity means no limit)', value);
  return ms;
};

export const longDuration: Rule<number> = (value, name) => {
  const days = typeof value === 'string' ? /^(\d+(?:\.\d+)?)d$/.exec(value) : null;
  const ms = days ? Number(days[1]) * DAY : typeof value === 'string' ? millisecondsIn(value) : value;
  if (typeof ms !== 'number' || !(ms >= 0))
    throw invalidOption(name, "milliseconds, Infinity, or text such as '5s', '10m', '1h' or '30d'", value);
  if (ms > LONGEST_WAIT && ms !== Infinity)
    throw invalidOption(name, 'at most 100 years, or Infinity', value);
  return ms;
};

export function formatDuration(ms: number): string {
  for (const unit of ['h', 'm', 's'] as const) {
    if (ms >= UNITS[unit] && ms % UNITS[unit] === 0) return `${ms / UNITS[unit]}${unit}`;
  }
  return `${Math.round(ms * 100) / 100}ms`;
}
