/** How a worker that may never yield is asked where it is: an inspector interrupts it, and calls its `Witness`. */
import type { Runtime } from 'node:inspector';
import { isAbsolute } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** The global under which a worker keeps its `Witness`. */
export const WITNESS_KEY = 'overtree.witness';

const WITNESS = `globalThis[Symbol.for('${WITNESS_KEY}')]`;

const BY_VALUE = { returnByValue: true, silent: true };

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

type Positions = readonly (Position | null)[];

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
  /** Node's function, which is never called. Only an inspector can reach its `scope`, where the maps are. */
  readonly findSourceMap: unknown;
  /** Takes file URLs. */
  findOriginals(scope: object, positions: Positions): Positions;
}

export interface Sighting extends Ownership {
  /** Every frame, as in an error's stack. */
  readonly frames: string;
}

/** Sends one request to the worker's inspector. */
export type Post = (method: string, params: object) => Promise<unknown>;

/** Undefined if the worker is still starting. */
export async function sight(post: Post): Promise<Sighting | undefined> {
  const seen = valueOf<ReturnType<Witness['look']>>(
    await post('Runtime.evaluate', { expression: `${WITNESS}?.look()`, ...BY_VALUE }),
  );
  if (!seen) return undefined;
  const positions = seen.frames.map(({ at }) => (at ? withUrl(at) : null));
  const originals = positions.some(Boolean) ? await findOriginals(post, positions) : undefined;
  const lines = seen.frames.map(({ text, at }, index) => {
    const original = originals?.[index];
    return `    at ${original ? text.replace(at!.join(':'), () => withPath(original).join(':')) : text}`;
  });
  return { ...seen, frames: lines.join('\n') };
}

async function findOriginals(post: Post, positions: Positions): Promise<Positions | undefined> {
  const { result } = (await post('Runtime.evaluate', {
    expression: `${WITNESS}.findSourceMap`,
  })) as Runtime.EvaluateReturnType;
  const { internalProperties } = (await post('Runtime.getProperties', {
    objectId: result.objectId,
    ownProperties: true,
  })) as Runtime.GetPropertiesReturnType;
  const objectId = internalProperties?.find(({ name }) => name === '[[Scopes]]')?.value?.objectId;
  if (objectId === undefined) return undefined;
  const functionDeclaration = `function (positions) { return ${WITNESS}.findOriginals(this[0].object, positions); }`;
  return valueOf(
    await post('Runtime.callFunctionOn', {
      objectId,
      functionDeclaration,
      arguments: [{ value: positions }],
      ...BY_VALUE,
    }),
  );
}

/** Undefined if the code threw. */
function valueOf<Value>(reply: unknown): Value | undefined {
  const { result, exceptionDetails } = reply as Runtime.EvaluateReturnType;
  return exceptionDetails ? undefined : (result.value as Value | undefined);
}

function withUrl([file, line, column]: Position): Position | null {
  if (isAbsolute(file)) return [pathToFileURL(file).href, line, column];
  return file.startsWith('file:') && URL.canParse(file) ? [new URL(file).href, line, column] : null;
}

function withPath([file, line, column]: Position): Position {
  return [file.startsWith('file:///') ? fileURLToPath(file) : file, line, column];
}
