/**
 * A value in a journal: the CRC-32 of the rest in four bytes, highest first, and then the value as `shared/stored/values.ts`
 * writes it. JSON is in UTF-8, and a graph begins with the byte 255, which no UTF-8 has. This is a stored format.
 */
import { crc32 } from 'node:zlib';
import { toError } from '../../../supervisor/base/errors.js';
import { packToStore, unpack } from '../../extension.js';
import type { Status } from '../../index.js';
import { plainPartOf, read, write } from '../../shared/stored/values.js';
import { damaged, tooLarge } from '../errors.js';

const SUM_BYTES = 4;
const GRAPH = 255;
/** Of the message of an error that is too large to be stored whole. */
const KEPT_CHARACTERS = 1000;

/** `plain` has been unpacked from a snapshot that was packed for a store. */
export function toBytes(plain: unknown): Buffer {
  const written = write(plain);
  const bytes = Buffer.allocUnsafe(SUM_BYTES + Buffer.byteLength(written));
  if (typeof written === 'string') bytes.write(written, SUM_BYTES);
  else bytes.set(written, SUM_BYTES);
  bytes.writeUInt32BE(crc32(bytes.subarray(SUM_BYTES)));
  return bytes;
}

export function isIntact(stored: Uint8Array): boolean {
  const sum = stored.length >= SUM_BYTES && new DataView(stored.buffer, stored.byteOffset).getUint32(0);
  return sum === crc32(stored.subarray(SUM_BYTES));
}

/** Throws `ERR_JOURNAL_DAMAGED`, which calls the value `what`. */
export function fromBytes(stored: Uint8Array, what: string): unknown {
  if (!isIntact(stored)) throw damaged(what);
  const body = Buffer.from(stored.buffer, stored.byteOffset + SUM_BYTES, stored.length - SUM_BYTES);
  return read(body[0] === GRAPH ? body : body.toString());
}

/** A value as it is stored, and a copy that equals what will be read back. */
export interface Stored {
  readonly bytes: Buffer;
  readonly copy: unknown;
}

/** Makes values ready to be stored, within the limit on their size. */
export class Values {
  constructor(private readonly mostMb: number) {}

  /** Throws `ERR_NOT_CLONEABLE` or `ERR_LIMIT`. `what` is what the value is to `task`, such as `'input'`. */
  of(task: string, what: string, value: unknown): Stored {
    const packed = packToStore(task, what, value);
    const copy = unpack(packed);
    packed.release();
    const bytes = toBytes(copy);
    if (!this.#fits(bytes)) throw tooLarge(task, what, bytes.length, this.mostMb);
    return { bytes, copy };
  }

  /** An error is stored without whatever in it cannot be. If it is too large even so, only its gist is. */
  ofError(error: Error): Stored {
    const copy = plainPartOf(error);
    const bytes = toBytes(copy);
    if (copy !== undefined && this.#fits(bytes)) return { bytes, copy };
    const { name, message, code } = error as Error & { code?: unknown };
    const gist = Object.assign(new Error(String(message).slice(0, KEPT_CHARACTERS)), { name: String(name) });
    const plain = plainPartOf(typeof code === 'string' ? Object.assign(gist, { code }) : gist);
    return { bytes: toBytes(plain), copy: plain };
  }

  /** A result that cannot be stored becomes the failure that says why. */
  ofOutcome(task: string, status: Status, value: unknown): Stored & { readonly status: Status } {
    if (status !== 'ok') return { status, ...this.ofError(toError(value)) };
    try {
      return { status, ...this.of(task, 'result', value) };
    } catch (error) {
      return { status: 'error', ...this.ofError(toError(error)) };
    }
  }

  #fits(bytes: Buffer): boolean {
    return bytes.length - SUM_BYTES <= this.mostMb * 2 ** 20;
  }
}
