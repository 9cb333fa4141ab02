import Fastify from 'fastify';
import { createSupervisor, defineActor, defineChild, defineTask, importTask, transfer } from 'overtree';
import pino from 'pino';
import { z } from 'zod';
import { is } from './is.js';

const module = import.meta.url;
const length = defineTask({ name: 'length', run: (text: string) => text.length });
const later = defineTask({ name: 'later', run: async (n: number) => ({ n }), hints: (n) => ({ cpuMs: n }) });
const nothing = defineTask({ name: 'nothing', run: () => 'done' as const });
const parsed = defineTask({
  name: 'parsed',
  input: z.object({ size: z.number().default(1) }),
  output: z.string().transform(Number),
  setup: async () => new Map<string, number>(),
  teardown: (cache) => cache.clear(),
  run(input, ctx) {
    is<{ size: number }>()(input);
    is<Map<string, number>>()(ctx.resource);
    return String(input.size);
  },
});

await using sup = await createSupervisor({ logger: Fastify().log });
await createSupervisor({ logger: pino(), defaults: { timeout: '1.5s' } });

is<number>()(await sup.run(length, 'abc'));
is<{ n: number }>()(await sup.run(later, 1));
is<'done'>()(await sup.run(nothing));
is<number>()(await sup.run(parsed, {}));
is<string>()(await sup.run(importTask<number, string>('/worker.js'), 1));
is<Uint8Array<ArrayBuffer>>()(transfer(new Uint8Array(1), []));

const [first, second] = await sup.collect([sup.spawn(length, 'a'), sup.spawn(later, 1)]);
if (first.status === 'ok') is<number>()(first.value);
else is<string | undefined>()(first.error.code);
if (first.status === 'crashed')
  is<'exit' | 'signal' | 'memory' | 'uncaught' | 'bystander' | undefined>()(first.error.reason);
if (!second.error) is<{ n: number }>()(second.value);
for await (const outcome of sup.map(length, ['a'])) is<string>()(outcome.input);
sup.on('task.retry', ({ delayMs }) => is<number>()(delayMs));
defineTask({ name: 'parent', run: async (_, ctx) => is<number>()(await ctx.run(length, 'a')) });

class BadDocument extends Error {
  constructor(readonly line: number) {
    super();
  }
}
defineTask({ name: 'strict', errors: [BadDocument, z.ZodError], run() {} });
await createSupervisor({ errors: [BadDocument], pools: { thread: { maxQueueMb: 64, maxResultMb: 0.5 } } });
// @ts-expect-error it is no error
defineTask({ name: 'odd', errors: [Map], run() {} });

// @ts-expect-error the input is a string
await sup.run(length, 1);
// @ts-expect-error the input is needed
await sup.run(length);
// @ts-expect-error the items are strings
sup.map(length, [1]);
// @ts-expect-error not a duration
await sup.run(length, 'a', { timeout: 'soon' });
// @ts-expect-error the result must fit the output schema
defineTask({ name: 'wrong', output: z.string(), run: () => 1 });
// @ts-expect-error no such event
sup.on('task.done', () => {});

const index = defineActor({
  name: 'index',
  module,
  create: async (args: { shard: number }) => ({ size: args.shard, find: (word: string) => [word] }),
});
is<string[]>()(await sup.actor<typeof index>('index').find('a'));
// @ts-expect-error only methods can be reached
void sup.actor<typeof index>('index').size;
// @ts-expect-error an actor is not a task
await sup.run(index, { shard: 1 });

await createSupervisor({
  children: [
    defineChild({ id: 'db', start: async () => new Set<string>(), stop: (db) => is<Set<string>>()(db) }),
    defineChild({ id: 'index', actor: index, args: { shard: 1 } }),
    defineChild({
      id: 'group',
      children: [defineChild({ id: 'once', task: nothing }), { id: 'count', task: length, input: 'a' }],
    }),
    { id: 'plain', start: (ctx) => ctx.get<Set<string>>('db'), stop: (db) => db.clear() },
  ],
});
// @ts-expect-error the args are wrong
defineChild({ id: 'index', actor: index, args: { shard: 'one' } });
// @ts-expect-error the input is missing
defineChild({ id: 'count', task: length });

const described = defineTask({
  name: 'described',
  slowAfter: '1s',
  describe: (input) => is<{ id: number }>()(input),
  run: (input: { id: number }) => input.id,
});
const { error: overrun, worker } = await sup.spawn(described, { id: 1 }).outcome;
is<string | undefined>()(worker);
is<'computing' | 'waiting' | 'native' | undefined>()(overrun?.activity);
is<string | undefined>()((await sup.inspect('thread-1')).stack);
sup.on('task.slow', ({ taskStack }) => is<string | undefined>()(taskStack));
// @ts-expect-error only a task has it
await sup.run(described, { id: 1 }, { describe: () => 1 });

defineTask({
  name: 'convert',
  async run(_: void, ctx) {
    is<string>()((await ctx.exec('cat', ['-'], { input: new Uint8Array(1), signal: ctx.signal })).stdout);
    // @ts-expect-error there is no shell
    await ctx.exec('ls', [], { shell: true });
  },
});
defineActor({
  name: 'lister',
  module: import.meta.url,
  create: (_: void, ctx) => ({ list: () => ctx.exec('ls') }),
});
defineChild({ id: 'lister', start: (ctx) => ctx.exec('ls'), stop: ({ exitCode }) => is<number>()(exitCode) });
defineChild({
  id: 'server',
  command: 'server',
  args: ['-v'],
  ready: ({ signal }) => is<AbortSignal>()(signal),
});
await sup.startChild({
  id: 'server',
  command: 'server',
  env: { PORT: '80' },
  ready: /up/,
  readyTimeout: '1s',
});
// @ts-expect-error arguments are strings
defineChild({ id: 'server', command: 'server', args: [80] });
