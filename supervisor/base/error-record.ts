import { fieldOf, isError, summaryOf, textOf } from './errors.js';
import { ownCopy } from './own-copy.js';

const MOST_MESSAGES = 4;
const MOST_CHARACTERS = 500;

/** What health keeps of an error. It is small, has no stack, and holds on to nothing of the error's. */
export interface ErrorRecord {
  readonly code: string | undefined;
  /** The error's message, then those of its causes. */
  readonly messages: readonly string[];
}

export function recordOf(error: Error): ErrorRecord {
  const messages: string[] = [];
  for (const cause of chainOf(error)) {
    const message = startOf(summaryOf(cause));
    if (!messages.some((outer) => outer.includes(message))) messages.push(message);
  }
  const code = textOf(error, 'code');
  return { code: code && startOf(code), messages };
}

/** The error and its first few causes. */
export function chainOf(error: Error): Error[] {
  const chain: Error[] = [];
  for (
    let cause: unknown = error;
    isError(cause) && chain.length < MOST_MESSAGES;
    cause = fieldOf(cause, 'cause')
  )
    chain.push(cause);
  return chain;
}

export function startOf(text: string, characters = MOST_CHARACTERS): string {
  return ownCopy(text.slice(0, characters));
}
