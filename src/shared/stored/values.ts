/**
 * Values as they are written to Redis and to a journal. All of this is frozen: jobs and runs outlast deployments, and
 * hosts of different releases, on different versions of Node, read what the others write.
 *
 * - A value is JSON text if it is small and JSON loses nothing of it, and empty text if it is `undefined`.
 * - Otherwise it is a `Graph` in version 15 of V8's format. In Redis that is in base64.
 * - `ErrorData` may gain fields, which older readers pass over. Its `base` may not gain names.
 *
 * How values cross to a thread or a process is another format, which is never stored.
 */
import {
  BY_STORE,
  layoutOf,
  makeBlank,
  pack,
  packAs,
  setErrorField,
  unpack,
  type Base,
} from '../../extension.js';
import { survivesJson } from './json.js';
import { deserialize, serialize } from './v8-format.js';

export type Encoded = string | { readonly v8: string };

/**
 * V8 keeps identity within one value, but knows neither Buffers nor an error's fields. So those that are in `root`
 * come a second time in these lists, and the reader mends them in place.
 */
type Graph = [root: unknown, buffers: Uint8Array[], errors: [Error, ErrorData][]];

interface ErrorData {
  readonly base: Base;
  readonly fields: [key: string, value: unknown, enumerable: boolean][];
  readonly lineage?: string;
}

const LENIENTLY_BY_STORE = { ...BY_STORE, lenient: true };

/** JSON text, or a graph. `plain` has been unpacked from a snapshot that was packed `BY_STORE`. */
export function write(plain: unknown): string | Buffer {
  if (plain === undefined) return '';
  return survivesJson(plain) ? JSON.stringify(plain) : writeGraph(plain);
}

/** The same, as a part of a JSON document. */
export function encodePlain(plain: unknown): Encoded {
  const written = write(plain);
  return typeof written === 'string' ? written : { v8: written.toString('base64') };
}

/** A copy without whatever in it cannot be stored. */
export function plainPartOf(value: unknown): unknown {
  return unpack(pack(value, LENIENTLY_BY_STORE));
}

/** Throws `ERR_NOT_CLONEABLE`. */
export function encodeResult(task: string, value: unknown): Encoded {
  return encodePlain(unpack(packAs(task, 'result', value, BY_STORE)));
}

/** For errors, events and log lines, which cross without whatever in them cannot. */
export function encodeLeniently(value: unknown): Encoded {
  return encodePlain(plainPartOf(value));
}

export function decode(encoded: Encoded): unknown {
  return read(typeof encoded === 'string' ? encoded : Buffer.from(encoded.v8, 'base64'));
}

export function read(written: string | Buffer): unknown {
  if (typeof written === 'string') return written === '' ? undefined : JSON.parse(written);
  const [root, buffers, errors] = deserialize(written) as Graph;
  for (const buffer of buffers) Object.setPrototypeOf(buffer, Buffer.prototype as object);
  for (const [error, { base, fields, lineage }] of errors) {
    makeBlank(error, base, lineage);
    for (const [key, value, enumerable] of fields) setErrorField(error, key, value, enumerable);
  }
  return root;
}

export function sizeOf(encoded: Encoded): number {
  return typeof encoded === 'string' ? Buffer.byteLength(encoded) : Buffer.byteLength(encoded.v8, 'base64');
}

/** The lists fill while `root` is being written. */
function writeGraph(root: unknown): Buffer {
  const graph: Graph = [root, [], []];
  const listed = new Set<object>();
  const list = (object: Error | Buffer): void => {
    if (listed.has(object)) return;
    listed.add(object);
    if (Buffer.isBuffer(object)) return void graph[1].push(object);
    const data = describe(object);
    graph[2].push([object, data]);
    // Its fields are written last, but what is in them has to be in the lists by then.
    serialize(data.fields, list);
  };
  return serialize(graph, list);
}

function describe(error: Error): ErrorData {
  const { base, lineage, enumerable, hidden } = layoutOf(error);
  const field =
    (shown: boolean) =>
    (key: string): ErrorData['fields'][number] => [key, Reflect.get(error, key), shown];
  return { base, fields: [...enumerable.map(field(true)), ...hidden.map(field(false))], lineage };
}
