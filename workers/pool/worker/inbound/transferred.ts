import { types } from 'node:util';
import { afterPendingIo } from '../../../../supervisor/base/clock.js';
import { SupervisorError } from '../../../../supervisor/base/errors.js';
import type { Packed } from '../../../values/values.js';

/** It takes milliseconds to load, and a test runner's sandbox may lack the globals. */
const web = () => process.getBuiltinModule('node:stream/web');

interface Guard {
  /** Settles as `step` does, or rejects once the worker has gone and what it had sent has been read. */
  read<Value>(step: Promise<Value>): Promise<Value>;
  /** The same, but nothing is written for a worker that has gone: Node would take a chunk, and a close, without a word. */
  write(step: () => Promise<void>): Promise<void>;
}

/**
 * The web streams that a thread's tasks have sent through `transfer()`. The thread goes on serving them, and Node does
 * not tell their other ends when it has gone. So each is swapped for one that fails then.
 */
export class TransferredStreams {
  readonly #waiting = new Set<() => void>();
  #gone: string | undefined;

  /** Call before a value is unpacked or passed on. */
  guard(task: string | undefined, { parcel }: Packed): void {
    if (!parcel) return;
    const guard: Guard = {
      read: (step) => this.#unlessGone(task, step),
      write: (step) =>
        this.#gone ? Promise.reject(cutShort(task, this.#gone)) : this.#unlessGone(task, step()),
    };
    for (const [index, item] of (parcel.transferList as object[]).entries()) {
      const guarded = types.isArrayBuffer(item) ? item : guardedOf(item, guard);
      if (guarded === item) continue;
      (parcel.transferList as object[])[index] = guarded;
      for (const [at, object] of parcel.objects.entries()) if (object === item) parcel.objects[at] = guarded;
    }
  }

  close(worker: string): void {
    this.#gone = worker;
    for (const fail of this.#waiting) afterPendingIo(fail);
  }

  #unlessGone<Value>(task: string | undefined, step: Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      const fail = (): void => {
        if (this.#waiting.delete(fail)) reject(cutShort(task, this.#gone!));
      };
      this.#waiting.add(fail);
      void step.then(resolve, reject).finally(() => this.#waiting.delete(fail));
      if (this.#gone) afterPendingIo(fail);
    });
  }
}

function guardedOf(item: object, guard: Guard): object {
  if (item instanceof web().ReadableStream) return readable(item, guard);
  if (item instanceof web().WritableStream) return writable(item, guard);
  return item instanceof web().TransformStream ? transform(item, guard) : item;
}

function readable(stream: ReadableStream<unknown>, guard: Guard): ReadableStream<unknown> {
  const reader = stream.getReader();
  return new (web().ReadableStream)(
    {
      async pull(controller) {
        const { done, value } = await guard.read(reader.read());
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: 0 },
  );
}

function writable(stream: WritableStream<unknown>, guard: Guard): WritableStream<unknown> {
  const writer = stream.getWriter();
  return new (web().WritableStream)({
    write: (chunk) => guard.write(() => writer.write(chunk)),
    close: () => guard.write(() => writer.close()),
    abort: (reason) => writer.abort(reason),
  });
}

/** As in any transform, a reader that is behind holds back the writes, and not the output of what has been written. */
function transform(stream: TransformStream<unknown, unknown>, guard: Guard): TransformStream {
  const reader = readable(stream.readable, guard).getReader();
  const writer = writable(stream.writable, guard).getWriter();
  let copied: Promise<void>;
  let flushing = false;
  const copy = async (controller: TransformStreamDefaultController): Promise<void> => {
    for (let read = await reader.read(); !read.done; read = await reader.read())
      controller.enqueue(read.value);
    if (!flushing) controller.terminate();
  };
  const transformer = {
    start(controller: TransformStreamDefaultController) {
      copied = copy(controller).catch((error: unknown) => controller.error(error));
    },
    transform: (chunk: unknown) => writer.write(chunk),
    async flush() {
      flushing = true;
      await writer.close();
      await copied;
    },
    cancel: (reason: unknown) => void Promise.allSettled([reader.cancel(reason), writer.abort(reason)]),
  };
  return new (web().TransformStream)(transformer);
}

function cutShort(task: string | undefined, worker: string): SupervisorError {
  const message =
    `The stream that ${task ? `task "${task}"` : 'a task'} sent through transfer() was cut short: worker ${worker} has gone. ` +
    'Call the task with stream(), which keeps its worker until the last item.';
  return new SupervisorError('ERR_WORKER_CRASH', message, { ...(task && { task }), worker });
}
