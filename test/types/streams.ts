import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createSupervisor, defineActor, defineTask, importTask, streamed, type TaskStream } from 'overtree';
import { is } from './is.js';
declare const request: IncomingMessage;
declare const response: ServerResponse;

const sizes = defineTask({
  name: 'sizes',
  highWaterMark: { items: 16 },
  stallTimeout: '10s',
  async *run({ upload }: { upload: AsyncIterable<Buffer> }) {
    for await (const chunk of upload) yield chunk.length;
  },
});
const letters = defineTask({ name: 'letters', run: (text: string) => text.split('') });
const web = defineTask({ name: 'web', run: async () => new ReadableStream<Date>() });
const node = defineTask({ name: 'node', run: () => Readable.from(['a']) });
const one = defineTask({ name: 'one', run: () => 1 });

const sup = await createSupervisor({ defaults: { highWaterMark: 65_536, stallTimeout: '5s' } });

const stream = sup.stream(sizes, { upload: streamed(request) }, { highWaterMark: 1024 });
is<TaskStream<number>>()(stream);
is<undefined>()((await stream.outcome).value);
is<TaskStream<string>>()(sup.stream(letters, 'abc'));
is<TaskStream<Date>>()(sup.stream(web));
is<TaskStream<string>>()(sup.stream(importTask<number, AsyncIterable<string>>('/worker.js'), 1));
is<AsyncIterable<number>>()(streamed([1]));
is<AsyncIterable<number>>()(streamed([Promise.resolve(1)]));
is<TaskStream<number>>()(sup.stream(defineTask({ name: 'later', run: () => [Promise.resolve(1)] })));
is<AsyncIterable<number>>()(streamed(stream));
is<AsyncIterable<Date>>()(streamed(new ReadableStream<Date>()));
await pipeline(sup.stream(node), response);

const relay = defineTask({ name: 'relay', run: (word: string, ctx) => ctx.stream(letters, word) });
is<TaskStream<string>>()(sup.stream(relay, 'abc'));

export const store = defineActor({
  name: 'store',
  module: import.meta.url,
  create: (_, ctx) => ({
    add: (rows: AsyncIterable<number>) => [rows, is<TaskStream<string>>()(ctx.stream(letters, 'abc'))].length,
  }),
});
await sup.actor<typeof store>('store').add(streamed([1]));

// @ts-expect-error It has no items.
sup.stream(one);
// @ts-expect-error Its input is missing.
sup.stream(letters);
// @ts-expect-error The items are not buffers.
sup.stream(sizes, { upload: streamed([1]) });
// @ts-expect-error It has no items.
streamed(1);
// @ts-expect-error Text is not sent a character at a time.
streamed('abc');
// @ts-expect-error It is a number of bytes.
sup.stream(web, undefined, { highWaterMark: '1mb' });
