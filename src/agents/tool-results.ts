/** How the model is told what came of a tool call. */
import { inspect } from 'node:util';
import { messageOf } from '../../supervisor/errors.js';
import { partialResult } from './progress.js';
import type { AgentResult } from './types.js';

const LONGEST_RESULT = 100_000;

export function clip(text: string): string {
  if (text.length <= LONGEST_RESULT) return text;
  // Half a surrogate pair is not valid text, and providers refuse it.
  const kept = text.slice(0, LONGEST_RESULT).replace(/[\uD800-\uDBFF]$/, '');
  return `${kept}\n[${text.length - kept.length} more characters were left out.]`;
}

export function describeValue(value: unknown): string {
  if (value === undefined || value === '') return '(no result)';
  if (typeof value === 'string') return value;
  try {
    return JSON.stringify(value, plain) ?? inspect(value);
  } catch {
    // It is circular.
    return inspect(value, { depth: 6, breakLength: Infinity });
  }
}

function plain(_: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...(value as Iterable<unknown>)];
  return typeof value === 'bigint' ? String(value) : value;
}

/** A sub-agent's conversation stays its own: the parent gets only what it concluded. */
export function describeWork({ text, outputs }: AgentResult): string {
  return Object.keys(outputs).length === 0 ? text : describeValue({ ...(text && { text }), outputs });
}

export function describeFailure(error: Error): string {
  const partial = partialResult(error);
  const work = partial && describeWork(partial);
  return `Error: ${messageOf(error)}${work ? `\nIts unfinished work: ${work}` : ''}`;
}
