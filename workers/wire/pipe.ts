import type { OnReadOpts, Socket } from 'node:net';
import { Block, freshBytes } from '../values/memory.js';
import type { FrameReader } from './frame-reader.js';

/** One for all the pipes of this thread, as each read is dealt with at once. */
let scratch: Block | undefined;

/**
 * Feeds `reader` from a pipe, with no allocation for each read, and the bulk of a large value straight into the memory
 * that it will have. `drained` is called after each read.
 */
export function readFrames(
  pipe: { fd: number } | { handle: unknown },
  reader: FrameReader,
  drained: () => void,
): Socket {
  const chunk = (scratch ??= new Block(freshBytes(128 * 1024)));
  const onread: OnReadOpts = {
    buffer: () => reader.room() ?? chunk.bytes,
    callback(length, into) {
      if (into === chunk.bytes) reader.push(chunk, 0, length);
      else reader.filled(length);
      drained();
      return true;
    },
  };
  const options = { ...pipe, readable: true, writable: false, onread };
  return new (process.getBuiltinModule('node:net').Socket)(options);
}
