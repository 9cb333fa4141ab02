import { deferred, ignore } from '../../supervisor/base/deferred.js';
import { show, SupervisorError, textOf } from '../../supervisor/base/errors.js';
import { nextTurn } from '../../supervisor/base/timers.js';
import type { Flow, Sink, Source, Window } from '../values/streams.js';
import { Cursor, isItems } from './cursor.js';
import type { Waits } from './waits.js';
import { Writer } from './writer.js';

/** The output of an attempt that is a stream. The attempt's end is what ends it, in both directions. */
export class TaskOutput implements Source {
  readonly #opened = deferred<Writer>();

  constructor(private readonly task: string) {}

  open(sink: Sink, window: Window): Flow {
    const writer = new Writer(sink, window);
    this.#opened.resolve(writer);
    // The abort closes it, so that a generator's `finally` finds its signal aborted.
    return { credit: (items) => writer.credit(items), close: ignore };
  }

  /** Sends the items of what the body has returned. It settles when they have all gone, or their source has cleaned up. */
  async pour(result: unknown, waits: Waits): Promise<void> {
    const { task } = this;
    if (!isItems(result)) {
      const message = `Task "${task}" was called with stream(), and gave ${show(result, -1)}. Make its "run" an async generator, or return a stream.`;
      throw new SupervisorError('ERR_INVALID_OUTPUT', message, { task });
    }
    const cursor = new Cursor(result);
    const writer = await waits.during('reader', this.#opened.promise).catch(async (reason: unknown) => {
      await cursor.close();
      throw reason;
    });
    const left = deferred();
    waits.whenEnded((reason) => {
      writer.close();
      // A generator that has been closed has returned, even if the writer is resting.
      if (!cursor.isStream) void cursor.close().then(() => waits.end());
      // A pending read of a Node stream may never end. After a timeout it has to, as that is the code which was late.
      else if (reason && textOf(reason, 'code') !== 'ERR_TASK_TIMEOUT')
        void cursor.cleanedUp()?.then(left.resolve);
    });
    try {
      await Promise.race([writer.write(cursor, waits), left.promise]);
    } finally {
      // What feeds a stream may be waiting for input, and cleans up only if that read fails.
      if (waits.ended && cursor.isStream) await Promise.all([nextTurn(), cursor.cleanedUp()]);
    }
  }
}
