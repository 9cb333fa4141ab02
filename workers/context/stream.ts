import { deferred } from '../../supervisor/base/deferred.js';
import { misuse } from '../../supervisor/base/options.js';
import { Reader } from '../streams/reader.js';
import { definitionOf } from '../task/definition.js';
import type { Outcome, Status } from '../task/execution.js';
import { parseCallOptions } from '../task/policy.js';
import { DEFAULT_WINDOW } from '../values/streams.js';
import type { Dispatcher } from './dispatch.js';

/** What can be streamed. As in a `for await` loop, an item that is a promise is waited for. A string is not an object. */
export type StreamSource<Item> = AsyncIterable<Item> | (Iterable<Item | PromiseLike<Item>> & object);

/**
 * The items of a task, to be read once. After the last one the loop throws, unless the call has ended well. Leaving the
 * loop cancels the call.
 */
export interface TaskStream<Item = unknown> extends AsyncIterable<Item> {
  readonly id: string;
  readonly status: 'queued' | 'running' | Status;
  /** Never rejects. Items may still be waiting to be read when it resolves. */
  readonly outcome: Promise<Outcome<undefined>>;
  /** Does nothing once the call has settled. */
  readonly cancel: (reason?: unknown) => void;
}

export function stream(dispatcher: Dispatcher, task: unknown, input: unknown, options: unknown): TaskStream {
  const definition = definitionOf(task);
  const { name } = definition.address;
  const outcome = deferred<Outcome<undefined>>();
  let status: TaskStream['status'] = 'queued';
  let latest: AsyncIterableIterator<unknown> | undefined;
  let settled = false;

  const reader = new Reader(name, (cause) => control.cancel(cause ?? 'its reader has left.'));
  const control = dispatcher.submit(
    definition,
    input,
    { ...parseCallOptions(options), yields: true },
    {
      started: () => void (status = 'running'),
      settled(ended) {
        settled = true;
        status = ended.status;
        reader.end(ended.error);
        outcome.resolve(ended as Outcome<undefined>);
      },
    },
  );
  if (!settled) reader.readFrom(control.output, DEFAULT_WINDOW);

  return {
    id: control.id,
    get status() {
      return status;
    },
    outcome: outcome.promise,
    cancel: (reason) => control.cancel(reason),
    // A new iterator goes on from where the last had got to, which lets a caller look at the first item before it answers.
    [Symbol.asyncIterator]() {
      if (reader.spent) throw readTwice(name);
      const iterator: AsyncIterableIterator<unknown> = (latest = {
        next: () => (latest === iterator ? reader.next() : Promise.reject(readTwice(name))),
        return: async () => (latest === iterator ? reader.return() : { done: true, value: undefined }),
        [Symbol.asyncIterator]: () => iterator,
      });
      return iterator;
    },
  };
}

function readTwice(task: string): Error {
  return misuse(`The stream of task "${task}" can be read only once, and another loop has read it.`);
}
