import type { ToHost } from '../wire/to-host.js';

type Callback = () => void;

/** Sends standard output and error to the host as frames. Node's own way loses the last lines before a kill. */
export function captureOutput(toHost: ToHost): void {
  for (const [fd, stream] of [
    [1, process.stdout],
    [2, process.stderr],
  ] as const) {
    stream.write = (
      chunk: string | Uint8Array,
      encoding?: BufferEncoding | Callback,
      callback?: Callback,
    ): boolean => {
      const bytes =
        typeof chunk === 'string'
          ? Buffer.from(chunk, typeof encoding === 'string' ? encoding : 'utf8')
          : chunk;
      if (!(bytes instanceof Uint8Array)) throw new TypeError('Only a string or bytes can be written.');
      // Shared memory cannot be packed for every place, and would be printed as it is later.
      const own = bytes === chunk ? Buffer.from(bytes) : bytes;
      toHost.output(fd, own);
      const done = typeof encoding === 'function' ? encoding : callback;
      if (done) process.nextTick(done);
      return true;
    };
  }
}
