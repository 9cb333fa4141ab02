/** The options that hold calls back: `limit`, `perKey` and `breaker`. */
import { duration, positiveDuration, type Duration } from '../../supervisor/base/duration.js';
import { integer, invalidOption, isRecord, limit, misuse } from '../../supervisor/base/options.js';
import { parseOptions, type Parsed, type Rule } from '../../supervisor/base/options.js';

export interface BreakerOptions {
  /** The breaker opens when this many calls have failed within `period`. */
  failures: number;
  period: Duration;
  /** How long calls are refused before one may probe. */
  cooldown: Duration;
}

/** At most so many attempts start in any second, minute, hour or `period`. */
export type Rate = `${number}/${'s' | 'm' | 'h'}` | { limit: number; period: Duration };

export interface LimitOptions {
  /** How many calls may run at once. Default: no limit. */
  concurrency?: number;
  /** Default: no limit. */
  rate?: Rate;
}

export interface PerKeyOptions extends LimitOptions {
  /** How many of one key's calls may wait. Default: no limit but the pool's. */
  maxQueue?: number;
  /** A breaker for each key. */
  breaker?: BreakerOptions;
}

const BREAKER_RULES = { failures: integer(1), period: positiveDuration, cooldown: duration };

export type BreakerSettings = Record<keyof BreakerOptions, number>;

export const breaker: Rule<BreakerSettings> = (value, name) => {
  const { failures, period, cooldown } = parseOptions(BREAKER_RULES, value, name);
  if (failures !== undefined && period !== undefined && cooldown !== undefined)
    return { failures, period, cooldown };
  throw invalidOption(name, 'an object with failures, period and cooldown', value);
};

const RATE_RULES = { limit: integer(1), period: positiveDuration };

const rate: Rule<{ limit: number; period: number }> = (value, name) => {
  const [, count, unit] = (typeof value === 'string' && /^([1-9]\d{0,14})\/([smh])$/.exec(value)) || [];
  if (unit) return { limit: Number(count), period: duration(`1${unit}`, name) };
  const { limit, period = Infinity } = isRecord(value) ? parseOptions(RATE_RULES, value, name) : {};
  if (limit !== undefined && period !== Infinity) return { limit, period };
  throw invalidOption(name, "text such as '10/s', '600/m' or '1000/h', or { limit, period }", value);
};

const LIMIT_RULES = { concurrency: limit(1), rate };
const PER_KEY_RULES = { ...LIMIT_RULES, maxQueue: limit(0), breaker };

export type Limit = Parsed<typeof LIMIT_RULES>;
export type PerKey = Parsed<typeof PER_KEY_RULES>;

export const taskLimit: Rule<Limit> = (value, name) => parseOptions(LIMIT_RULES, value, name);

export const perKey: Rule<PerKey> = (value, name) => {
  const parsed = parseOptions(PER_KEY_RULES, value, name);
  if (parsed.maxQueue !== 0 || isLimiting(parsed)) return parsed;
  throw misuse(
    `Option "${name}.maxQueue" of 0 would refuse every call. Raise it, or set "${name}.concurrency".`,
  );
};

export function isLimiting({ concurrency = Infinity, rate }: Limit): boolean {
  return concurrency !== Infinity || rate !== undefined;
}
