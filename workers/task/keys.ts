/** What tells one call of a task from another: its key, and the id by which it is deduplicated. */
import { show, SupervisorError } from '../../supervisor/base/errors.js';
import { misuse, type Rule } from '../../supervisor/base/options.js';

/** A number is the same key as its digits. */
export type Key = string | number;

const LONGEST = 1024;
const EXPECTED = `a string of at most ${LONGEST} characters, or a finite number`;

function isKey(value: unknown): value is Key {
  return typeof value === 'string' ? value.length <= LONGEST : Number.isFinite(value);
}

/** It may be a secret, and messages go to logs and to health. */
function showBadKey(value: unknown): string {
  if (typeof value === 'string') return `a string of ${value.length} characters`;
  return typeof value === 'bigint' ? 'a bigint' : show(value, -1);
}

export const key: Rule<string> = (value, name) => {
  if (isKey(value)) return String(value);
  throw misuse(`Option "${name}" must be ${EXPECTED}; got ${showBadKey(value)}.`);
};

type Derive = (input: unknown) => unknown;

interface Keys {
  readonly key?: string | undefined;
  readonly dedupeId?: string | undefined;
}

/** Those of one call, unless its `options` have them. Throws what the task's functions throw, or `ERR_INVALID_INPUT`. */
export function keysOf(
  { address, policy }: { address: { name: string }; policy: { key?: Derive; dedupe?: Derive } },
  input: unknown,
  options: Keys,
): Keys {
  return {
    key: options.key ?? keyFrom(address.name, 'key', policy.key, input),
    dedupeId: options.dedupeId ?? keyFrom(address.name, 'dedupe', policy.dedupe, input),
  };
}

function keyFrom(
  task: string,
  option: 'key' | 'dedupe',
  derive: Derive | undefined,
  input: unknown,
): string | undefined {
  const value = derive?.(input);
  if (value === undefined) return undefined;
  if (isKey(value)) return String(value);
  const message = `The "${option}" function of task "${task}" must return ${EXPECTED}, or undefined; got ${showBadKey(value)}.`;
  throw new SupervisorError('ERR_INVALID_INPUT', message, { task });
}
