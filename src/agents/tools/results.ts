/** How the model is told what came of a tool call. */
import { summaryOf } from '../../../supervisor/base/errors.js';
import { asJson } from '../../shared/json.js';
import { partialResult } from '../run/progress.js';
import type { AgentResult } from '../types.js';

const LONGEST_RESULT = 100_000;

/** A result as providers take it: not empty, not endless, and with no half of a surrogate pair. */
export function clip(text: string): string {
  const kept = text.slice(0, LONGEST_RESULT).replace(/\p{Surrogate}/gu, '');
  if (text.length <= LONGEST_RESULT) return kept || '(no result)';
  return `${kept}\n[${text.length - kept.length} more characters were left out.]`;
}

export function describeValue(value: unknown = ''): string {
  return typeof value === 'string' ? value : asJson(value);
}

/** A sub-agent's conversation stays its own: the parent gets only what it concluded. */
export function describeWork({ text, outputs }: AgentResult): string {
  return Object.keys(outputs).length === 0 ? text : asJson({ ...(text && { text }), outputs });
}

export function describeFailure(error: Error): string {
  const partial = partialResult(error);
  const work = partial && describeWork(partial);
  return `Error: ${summaryOf(error)}${work ? `\nIts unfinished work: ${work}` : ''}`;
}
