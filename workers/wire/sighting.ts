/** How a worker that may never yield is asked where it is: an inspector interrupts it, and calls its `Witness`. */
import { isAbsolute } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** The global under which a worker keeps its `Witness`. */
export const WITNESS_KEY = 'overtree.witness';

export interface InspectorRequest {
  readonly id: number;
  readonly method: string;
  readonly params?: object;
}

export interface InspectorReply {
  readonly id: number;
  readonly result?: unknown;
  readonly error?: { readonly message: string };
}

/** Counted from 1. */
export type Position = readonly [file: string, line: number, column: number];

/** Whose code a worker was running. */
export interface Ownership {
  /** The attempt, and those that it is a part of. Empty if that is not known. */
  readonly tickets: readonly number[];
  /** The name of that attempt's task, and whether it had ended. */
  readonly task?: string;
  readonly leftover?: boolean;
}

export interface Witness {
  /** `at` is given for a frame that may have a source map. */
  look(): Ownership & { readonly frames: readonly { readonly text: string; readonly at?: Position }[] };
  /** Takes file URLs. */
  findOriginals(positions: readonly (Position | null)[]): (Position | null)[];
}

export interface Sighting extends Ownership {
  /** Every frame, as in an error's stack. */
  readonly frames: string;
}

/** Sends one request to the worker's inspector. */
export type Post = (method: string, params: object) => Promise<unknown>;

/** Undefined if the worker is still starting. */
export async function sight(post: Post): Promise<Sighting | undefined> {
  const seen = await ask(post, 'look');
  if (!seen) return undefined;
  const positions = seen.frames.map(({ at }) => (at ? withUrl(at) : null));
  const originals = positions.some(Boolean) ? await ask(post, 'findOriginals', positions) : undefined;
  const lines = seen.frames.map(({ text, at }, index) => {
    const original = originals?.[index];
    return `    at ${original ? text.replace(at!.join(':'), () => withPath(original).join(':')) : text}`;
  });
  return { ...seen, frames: lines.join('\n') };
}

async function ask<Method extends keyof Witness>(
  post: Post,
  method: Method,
  ...values: Parameters<Witness[Method]>
): Promise<ReturnType<Witness[Method]> | undefined> {
  const expression = `globalThis[Symbol.for('${WITNESS_KEY}')]?.${method}(...${JSON.stringify(values)})`;
  const reply = await post('Runtime.evaluate', { expression, returnByValue: true, silent: true });
  const { result, exceptionDetails } = reply as { result: { value?: never }; exceptionDetails?: object };
  return exceptionDetails ? undefined : result.value;
}

function withUrl([file, line, column]: Position): Position | null {
  if (isAbsolute(file)) return [pathToFileURL(file).href, line, column];
  return file.startsWith('file:') && URL.canParse(file) ? [new URL(file).href, line, column] : null;
}

function withPath([file, line, column]: Position): Position {
  return [file.startsWith('file:///') ? fileURLToPath(file) : file, line, column];
}
