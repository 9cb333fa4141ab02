import { Deserializer, Serializer } from 'node:v8';
import type { TransferListItem } from 'node:worker_threads';
import { messageOf, SupervisorError, toError } from '../../supervisor/errors.js';
import { GraphBuilder, restoreGraph, Uncloneable, type Crossing, type Graph } from './graph.js';
import { survivesJson } from './json.js';

/** A value that only a MessagePort can carry. */
export interface Parcel {
  readonly graph: Graph;
  readonly transferList: TransferListItem[];
}

/** A snapshot of a value, ready to cross: JSON (empty for `undefined`), V8's format, or a parcel. */
export type Packed = string | Uint8Array | Parcel;

export const BY_THREAD: Crossing = { threads: true, move: true };
export const BY_THREAD_COPY: Crossing = { threads: true, move: false };
export const BY_BYTES: Crossing = { threads: false, move: false };
export const LENIENTLY: Crossing = { threads: false, move: false, lenient: true };

/** A frame's length is 31 bits. */
const MOST_BYTES = 2 ** 31 - 1;

/** Throws if the value cannot cross: see `notCloneable`. */
export function pack(value: unknown, crossing: Crossing = BY_BYTES): Packed {
  if (value === undefined) return '';
  if (isSmallJson(value)) return JSON.stringify(value);

  try {
    return packGraph(value, crossing);
  } catch (error) {
    // Lenient values are packed where nobody could be told of a failure.
    if (crossing.lenient) return '';
    throw error;
  }
}

function packGraph(value: unknown, crossing: Crossing): Packed {
  const builder = new GraphBuilder(crossing);
  const graph = builder.build(value);
  const transferList = [...builder.transferables];
  if (builder.native) return structuredClone({ graph, transferList }, { transfer: transferList });

  const serializer = new Serializer();
  serializer.writeHeader();
  serializer.writeValue(graph);
  const bytes = serializer.releaseBuffer();
  if (bytes.length > MOST_BYTES) throw new Uncloneable('larger than 2 GiB');
  return bytes;
}

function isSmallJson(value: unknown): boolean {
  try {
    return survivesJson(value);
  } catch {
    // A getter threw. The long way round will say where, or leave it out.
    return false;
  }
}

export function unpack(packed: Packed): unknown {
  if (typeof packed === 'string') return packed === '' ? undefined : JSON.parse(packed);
  if (isParcel(packed)) return restoreGraph(packed.graph);
  const deserializer = new Deserializer(packed);
  deserializer.readHeader();
  return restoreGraph(deserializer.readValue() as Graph);
}

/** Like `unpack`, but a snapshot that was not moved stays fit for another attempt. */
export function unpackCopy(packed: Packed): unknown {
  return unpack(isParcel(packed) && !isMoved(packed) ? structuredClone(packed) : packed);
}

export function isParcel(packed: Packed): packed is Parcel {
  return typeof packed !== 'string' && !ArrayBuffer.isView(packed);
}

/** Whether sending it gives it away, so that it cannot be sent again. */
export function isMoved(packed: Packed): boolean {
  return isParcel(packed) && packed.transferList.length > 0;
}

/** A value that was packed by the worker that sent it. The host passes it on without opening it if it can. */
export class Sealed {
  constructor(readonly packed: Packed) {}
}

/** Like `pack`, for a value that may be sealed. */
export function repack(value: unknown, crossing: Crossing): Packed {
  if (!(value instanceof Sealed)) return pack(value, crossing);
  const { packed } = value;
  const fits = !isParcel(packed) || (crossing.threads && (crossing.move || !isMoved(packed)));
  return fits ? packed : pack(unpack(packed), crossing);
}

export function unseal(value: unknown): unknown {
  return value instanceof Sealed ? unpack(value.packed) : value;
}

/**
 * Words what `pack` threw. `root` is what the value was to the task: `'input'`, `'result'` and so on.
 * `wrapper` is the path to it within what was packed.
 */
export function notCloneable(task: string, root: string, thrown: unknown, wrapper = ''): SupervisorError {
  const known = thrown instanceof Uncloneable;
  const path = root + (known ? thrown.path.slice(wrapper.length) : '');
  const why = known ? `${path} is ${thrown.message}` : messageOf(toError(thrown));
  const message = `The ${root} of "${task}" cannot be cloned: ${why}. Only plain data can enter or leave a worker.`;
  return new SupervisorError('ERR_NOT_CLONEABLE', message, { task, path, ...(!known && { cause: thrown }) });
}

/** `pack`, throwing `ERR_NOT_CLONEABLE`. */
export function packAs(task: string, root: string, value: unknown, crossing: Crossing): Packed {
  try {
    return repack(value, crossing);
  } catch (thrown) {
    throw notCloneable(task, root, thrown);
  }
}
