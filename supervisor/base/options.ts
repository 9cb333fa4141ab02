import { show, SupervisorError } from './errors.js';

/** Checks one option and returns its parsed form. `name` is the option's full path, for the message. */
export type Rule<T> = (value: unknown, name: string) => T;

export type Parsed<Rules extends Record<string, Rule<unknown>>> = {
  [K in keyof Rules]?: ReturnType<Rules[K]>;
};

export function invalidOption(name: string, expected: string, value: unknown): SupervisorError {
  return new SupervisorError(
    'ERR_INVALID_OPTION',
    `Option "${name}" must be ${expected}; got ${show(value)}.`,
  );
}

export function misuse(message: string): SupervisorError {
  return new SupervisorError('ERR_INVALID_OPTION', message);
}

/** What any table of rules has, without its being a rule. */
const INHERITED = new Set(Object.getOwnPropertyNames(Object.prototype));

/** Parses an options object. Keys set to `undefined` are left out, and unknown keys are refused. */
export function parseOptions<Rules extends Record<string, Rule<unknown>>>(
  rules: Rules,
  options: unknown,
  where = '',
): Parsed<Rules> {
  if (options === undefined) return {};
  if (!isRecord(options)) throw invalidOption(where || 'options', 'an object', options);
  const parsed: Record<string, unknown> = {};
  // Calls bring options too, and V8 goes through an object's keys fastest in this way.
  for (const key in options) {
    if (!Object.prototype.hasOwnProperty.call(options, key)) continue;
    const name = where ? `${where}.${key}` : key;
    const rule = rules[key];
    if (!rule || INHERITED.has(key))
      throw misuse(`Unknown option "${name}". ${suggest(key, Object.keys(rules))}`);
    const value = options[key];
    if (value !== undefined) parsed[key] = rule(value, name);
  }
  return parsed as Parsed<Rules>;
}

/** A sentence that names the nearest of `known`, or lists them when none is near. */
export function suggest(word: string, known: readonly string[]): string {
  const lower = word.slice(0, 64).toLowerCase();
  const [best] = known
    .map((name) => ({
      name,
      cost: lower.startsWith(name.toLowerCase()) ? 1.5 : distance(lower, name.toLowerCase()),
    }))
    .sort((a, b) => a.cost - b.cost);
  if (!best) return 'There are none.';
  return best.cost <= Math.max(2, lower.length / 3)
    ? `Did you mean "${best.name}"?`
    : `Known: ${known.join(', ')}.`;
}

function distance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, i) => i);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + (a[i] === b[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length]!;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Makes a rule of a test and the words that describe what passes it. */
export function rule<T>(expected: string, test: (value: unknown) => boolean): Rule<T> {
  return (value, name) => {
    if (test(value)) return value as T;
    throw invalidOption(name, expected, value);
  };
}

export const anything: Rule<unknown> = (value) => value;
export const boolean = rule<boolean>('true or false', (value) => typeof value === 'boolean');
export const text = rule<string>(
  'a string that is not blank',
  (v) => typeof v === 'string' && v.trim() !== '',
);
/** A name that is stored, and looked up again, so it must be text that any database keeps as it is. */
export const label = rule<string>(
  'a string of 1 to 256 characters, with no control characters',
  (v) => typeof v === 'string' && v.length <= 256 && /^[^\p{Cc}\p{Cs}]+$/u.test(v),
);
export const record = rule<Record<string, unknown>>('an object', isRecord);
export const list = rule<unknown[]>('an array', Array.isArray);

export const megabytes = rule<number>('a number of megabytes above 0', (v) => typeof v === 'number' && v > 0);

export function callback<F>(): Rule<F> {
  return rule<F>('a function', (value) => typeof value === 'function');
}

export function oneOf<const T extends string>(...choices: T[]): Rule<T> {
  return rule(`one of ${choices.map((choice) => `'${choice}'`).join(', ')}`, (v) => choices.includes(v as T));
}

export function number(min: number, max = Infinity): Rule<number> {
  const expected = max === Infinity ? `a number, ${min} or more` : `a number from ${min} to ${max}`;
  return rule(expected, (value) => typeof value === 'number' && value >= min && value <= max);
}

/** A whole number of `min` or more. */
export function integer(min: number): Rule<number> {
  return rule(
    `a whole number, ${min} or more`,
    (value) => Number.isSafeInteger(value) && Number(value) >= min,
  );
}

/** Like `integer`, but `Infinity` lifts the limit. */
export function limit(min: number): Rule<number> {
  const finite = integer(min);
  return (value, name) => (value === Infinity ? value : finite(value, name));
}
