/** The objects in a value that are left to V8: those that are rare, that are native, or that move. */
import { types } from 'node:util';
import type { TransferListItem } from 'node:worker_threads';
import { isParcel, Parcel, type Attachment } from '../packed.js';

/** Few workers ever need it, and it takes milliseconds to load. */
const v8 = () => process.getBuiltinModule('node:v8');

export class ForeignObjects {
  readonly #objects: object[] = [];
  readonly #moved = new Set<TransferListItem>();
  #native = false;

  /** Returns its index. `native`: only a MessagePort can carry it. */
  add(object: object, native: boolean): number {
    this.#native ||= native;
    return this.#objects.push(object) - 1;
  }

  move(items: TransferListItem[]): void {
    for (const item of items) this.#moved.add(item);
    this.#native = true;
  }

  moves(object: object): boolean {
    return this.#moved.has(object as TransferListItem);
  }

  /** A snapshot of them all. What moves is taken from its owner now. */
  seal(): Attachment {
    if (this.#native) {
      const transfer = [...this.#moved];
      const [objects, moved] = structuredClone([this.#objects, transfer] as const, { transfer });
      let bytes = 0;
      for (const item of moved) if (types.isArrayBuffer(item)) bytes += item.byteLength;
      return new Parcel(objects, moved, bytes);
    }
    const serializer = new (v8().Serializer)();
    serializer.writeHeader();
    serializer.writeValue(this.#objects);
    return serializer.releaseBuffer();
  }
}

/** If `copy`, a parcel that does not move stays fit to be opened again. */
export function openForeign(sealed: Attachment, copy: boolean): object[] {
  if (isParcel(sealed))
    return copy && sealed.transferList.length === 0 ? structuredClone(sealed.objects) : sealed.objects;
  const deserializer = new (v8().Deserializer)(
    ArrayBuffer.isView(sealed) ? sealed : new Uint8Array(sealed as ArrayBuffer),
  );
  deserializer.readHeader();
  // Under Jest, V8 makes them in another context than the caller's.
  return (deserializer.readValue() as object[]).map((object) =>
    types.isRegExp(object) ? new RegExp(object) : object,
  );
}
