import type { ToHost } from '../../wire/to-host.js';

type Callback = () => void;

/** The callback of the latest write, and how many writes in a row have had it. */
let owed: { readonly callback: Callback; times: number } | undefined;

/** `console` gives every write the same callback. A tick for each would pile up in a loop that never yields. */
function callSoon(callback: Callback): void {
  if (owed?.callback === callback) return void owed.times++;
  const debt = (owed = { callback, times: 1 });
  process.nextTick(() => {
    if (owed === debt) owed = undefined;
    while (debt.times-- > 0) callback();
  });
}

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
      if (done) callSoon(done);
      return true;
    };
  }
}
