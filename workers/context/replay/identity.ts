/**
 * How a child is known again when its parent's body runs a second time. Journals hold these names, so they are a stored
 * format: a change to either function would have every child of an unfinished run start again.
 */
import type { Hash } from 'node:crypto';
import { types } from 'node:util';
import { isError } from '../../../supervisor/base/errors.js';

export type ChildKind = 'task' | 'step' | 'sleep' | 'signal' | 'timeout' | 'actor' | 'exec';

/** The digest has all of a name. This much of it is there to be read. */
const SHOWN_CHARACTERS = 80;
const FLUSH_AT = 64 * 1024;

/** A part of a path is `KIND:NAME:DIGEST:COUNT`, and this is all but the count. `input` must have been unpacked. */
export function likenessOf(kind: ChildKind, name: string, input: unknown): string {
  // Through UTF-8, which mends half a surrogate pair.
  const shown = encodeURIComponent(Buffer.from(name.slice(0, SHOWN_CHARACTERS)).toString());
  return `${kind}:${shown}:${digestOf([name, input])}`;
}

/** What the last part of a path says of its child. */
export function aboutPath(path: string): { kind: ChildKind; name: string } {
  const [kind, name = ''] = path.slice(path.lastIndexOf('/') + 1).split(':');
  return { kind: kind as ChildKind, name: decodeURIComponent(name) };
}

/** 128 bits that depend on what a value holds, and not on the order of an object's keys. It must have been unpacked. */
export function digestOf(value: unknown): string {
  // Only a run needs it, and it would add to the start of every worker.
  const digest = new Digest(process.getBuiltinModule('node:crypto').createHash('sha256'));
  digest.add(value);
  return digest.end();
}

class Digest {
  #text = '';
  /** The objects that lead to the present one, by their depth. */
  readonly #ancestors = new Map<object, number>();

  constructor(private readonly hash: Hash) {}

  add(value: unknown): void {
    if (typeof value === 'string') this.#write(JSON.stringify(value));
    else if (typeof value !== 'object' || value === null) this.#write(`${typeof value} ${String(value)};`);
    else if (this.#ancestors.has(value)) this.#write(`cycle ${this.#ancestors.get(value)};`);
    else {
      this.#ancestors.set(value, this.#ancestors.size);
      this.#object(value);
      this.#ancestors.delete(value);
    }
  }

  end(): string {
    return this.hash.update(this.#text).digest().toString('base64url', 0, 16);
  }

  #object(value: object): void {
    if (Array.isArray(value)) this.#list('Array', value);
    else if (ArrayBuffer.isView(value))
      this.#bytes(
        Reflect.get(value, Symbol.toStringTag) as string,
        value.buffer,
        value.byteOffset,
        value.byteLength,
      );
    else if (types.isArrayBuffer(value)) this.#bytes('ArrayBuffer', value, 0, value.byteLength);
    else if (types.isMap(value)) this.#list('Map', value);
    else if (types.isSet(value)) this.#list('Set', value);
    else if (types.isRegExp(value)) this.#list('RegExp', [value.source, value.flags]);
    else if (types.isDate(value)) this.#list('Date', [value.getTime()]);
    else if (types.isBoxedPrimitive(value)) this.#list('Boxed', [value.valueOf()]);
    // Its stack changes with every deploy.
    else if (isError(value)) this.#list('Error', [value.name, value.message]);
    else this.#fields(value as Record<string, unknown>);
  }

  #fields(object: Record<string, unknown>): void {
    this.#write('{');
    for (const key of Object.keys(object).sort()) {
      if (object[key] === undefined) continue;
      this.add(key);
      this.add(object[key]);
    }
    this.#write('}');
  }

  #list(kind: string, items: Iterable<unknown>): void {
    this.#write(`${kind}[`);
    for (const item of items) this.add(item);
    this.#write(']');
  }

  #bytes(kind: string, buffer: ArrayBufferLike, offset: number, length: number): void {
    this.hash.update(`${this.#text}${kind} ${length};`).update(new Uint8Array(buffer, offset, length));
    this.#text = '';
  }

  #write(text: string): void {
    this.#text += text;
    if (this.#text.length < FLUSH_AT) return;
    this.hash.update(this.#text);
    this.#text = '';
  }
}
