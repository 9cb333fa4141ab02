import { streamed } from 'overtree';
import { serveMonitor } from 'overtree/monitor';
import t from 'tap';
import { thread as counter } from '../../../../fixtures/actors.js';
import * as actors from '../../../../fixtures/keyed-actors.js';
import { code, script } from '../../../../fixtures/tasks.js';
import { failure, PLACES, start, until, WORKERS } from '../../../../support/index.js';
import { settled, withLists } from './support.js';

const range = (length) => Array.from({ length }, (_, index) => index);

for (const place of WORKERS) {
  t.test(`${place}: each key has an object of its own`, async (t) => {
    const { list, run, notes, open } = await withLists(t, { actor: actors[place], keyed: { workers: 2 } });
    const keys = range(20).map((index) => `key-${index}`);

    t.test("it is created once, with its key, and the key's calls run one at a time, in order", async (t) => {
      const slowly = async ({ items, sleep }, item) => (await sleep(item % 3), items.push(item));
      await Promise.all(range(10).flatMap((item) => keys.map((key) => run(key, slowly, item))));
      t.strictSame(
        await Promise.all(keys.map((key) => run(key, ({ ctx, items }) => [ctx.key, items]))),
        keys.map((key) => [key, range(10)]),
      );
      t.strictSame(notes().sort(), keys.map((key) => `create ${key}`).sort());
    });

    t.test('the keys are spread over the workers, and do not wait for one another', async (t) => {
      const waiting = run('slow', ({ gate }) => gate('go').then(() => 'through'));
      const places = await Promise.all(keys.map((key) => list(key).where()));
      t.equal(new Set(places.map(({ pid, threadId }) => `${pid} ${threadId}`)).size, 2);
      open('go');
      t.equal(await waiting, 'through');
    });

    t.test('an error keeps its class, and the object lives', async (t) => {
      await list('a').add(1);
      const error = await failure(run('a', ({ Refusal }) => Promise.reject(new Refusal('no'))));
      t.ok(error instanceof actors.Refusal);
      await t.rejects(list('a').ad(), { message: /no method "ad". Did you mean "add"/ });
      await t.rejects(
        run('a', () => () => {}),
        { code: 'ERR_NOT_CLONEABLE' },
      );
      t.strictSame(await list('a').add(2), [1, 2]);
    });

    t.test('objects call one another, on the same worker and on another', async (t) => {
      const tell = ({ ctx }, keys) => Promise.all(keys.map((key) => ctx.actor('lists', `to ${key}`).add(1)));
      t.strictSame(await run('sender', tell, keys), Array(20).fill([1]));
    });

    t.test('a method reads a streamed argument', async (t) => {
      const sum = async (_, numbers) => {
        let total = 0;
        for await (const number of numbers) total += number;
        return total;
      };
      t.equal(await run('sum', sum, streamed(range(100))), 4950);
    });
  });
}

t.test('a key is any short text, and a number is the same as its digits', async (t) => {
  const { sup, list, run } = await withLists(t, { after: [{ id: 'counter', actor: counter }] });
  for (const key of ['', '__proto__', 'a/b#1', '😀', '\ud800', 'x'.repeat(1024)])
    t.strictSame(await run(key, ({ ctx, items }) => [ctx.key, items.push(1)]), [key, 1]);
  await list(7).add('number');
  t.strictSame(await list('7').add('text'), ['number', 'text']);

  for (const key of [null, NaN, {}, 'x'.repeat(1025)])
    await t.rejects(list(key).add(1), { code: 'ERR_INVALID_OPTION', message: /"key"/ });
  await t.rejects(list().add(1), { code: 'ERR_INVALID_OPTION', message: /is keyed. Say which/ });
  await t.rejects(sup.actor('counter', 'a').add(1), { code: 'ERR_INVALID_OPTION', message: /Add "keyed"/ });
});

for (const serial of [false, true]) {
  t.test(`tasks reach the same object from every place${serial ? ', in serial mode too' : ''}`, async (t) => {
    const { sup, list } = await withLists(t, { serial });
    const add = (ctx, _, place) => ctx.actor('lists', 'shared').add(place);
    for (const isolation of PLACES) await sup.run(script, code(add, isolation), { isolation });
    t.strictSame(await list('shared').add('host'), [...PLACES, 'host']);
  });
}

t.test('a service calls it while it starts and stops, even when a worker has to be replaced', async (t) => {
  let last;
  const service = {
    id: 'service',
    async start(ctx) {
      await t.rejects(ctx.actor('lists', 'a').evaluate('() => process.exit(1)'), {
        code: 'ERR_WORKER_CRASH',
      });
      await ctx.actor('lists', 'a').add('start');
      return ctx;
    },
    stop: async (ctx) => (last = await ctx.actor('lists', 'a').add('stop')),
  };
  const { sup, list } = await withLists(t, { after: [service] });
  await sup.stop();
  t.strictSame(last, ['start', 'stop']);
  await t.rejects(list('a').add(1), { code: 'ERR_NOT_RUNNING' });
});

t.test(
  "the actor's maxQueue bounds each key, and the pool's maxQueue and maxQueueMb all of them",
  async (t) => {
    const pools = { thread: { maxQueue: 6, maxQueueMb: 1 } };
    const { list, run, open, noted } = await withLists(t, { actor: actors.cramped, pools });
    const keys = ['a', 'b', 'c', 'd'];
    const held = keys.map((key) => run(key, ({ gate, note }) => (note('held'), gate('go'))));
    for (const key of keys) await noted(`held ${key}`);

    const waiting = [list('a').add(1), list('a').add(2)];
    await t.rejects(list('a').add(3), { code: 'ERR_QUEUE_FULL', key: 'a' });
    t.strictSame(await list('other').add(1), [1]);
    waiting.push(list('b').where(Buffer.alloc(700_000)));
    await t.rejects(list('c').where(Buffer.alloc(700_000)), { code: 'ERR_QUEUE_FULL', limit: 'maxQueueMb' });
    waiting.push(list('b').add(1), list('c').add(1), list('c').add(2));
    await t.rejects(list('d').add(1), { code: 'ERR_QUEUE_FULL', message: /pools.thread.maxQueue\./ });

    open('go');
    await Promise.all(held);
    t.match(await settled(waiting), [[1], [1, 2], { pid: process.pid }, [1], [1], [1, 2]]);
  },
);

t.test('health, inspect and metrics show its workers and calls, and never a key', async (t) => {
  const { sup, list, run, open, noted, census } = await withLists(t, { keyed: { workers: 2 } });
  const monitor = await serveMonitor(sup, { port: 0 });
  t.teardown(() => monitor.close());
  await t.rejects(
    run('secret-1', () => Promise.reject(new Error('no'))),
    { message: 'no' },
  );
  const held = [run('secret-2', ({ gate, note }) => (note('held'), gate('go'))), list('secret-2').add(1)];
  await noted('held secret-2');
  await until(() => census().active === 2);

  const health = sup.health();
  const pools = health.pools.filter(({ name }) => name.startsWith('child:'));
  t.strictSame(health.keyedActors, [{ path: 'lists', active: 2, workersLost: 0 }]);
  t.strictSame(
    pools.map(({ name }) => name),
    ['child:lists#1', 'child:lists#2'],
  );
  t.equal(pools[0].queued + pools[1].queued, 1);
  const busy = pools.flatMap(({ workers }) => workers).find(({ state }) => state === 'busy');
  const inspection = await sup.inspect(busy.id);
  t.match(inspection.tasks, [{ name: 'threadList.evaluate' }]);
  const metrics = await (await fetch(new URL('metrics', monitor.url))).text();
  t.match(metrics, 'threadList.evaluate');
  t.notMatch(JSON.stringify([health, inspection, metrics]), 'secret');
  open('go');
  await Promise.all(held);
});

t.test('a bad option is refused by name', async (t) => {
  const sup = await start(t);
  for (const [keyed, message] of [
    [true, /keyed/],
    [{ workers: 0 }, /keyed.workers/],
    [{ workers: 1.5 }, /keyed.workers/],
    [{ idleTimeout: 'soon' }, /keyed.idleTimeout/],
    [{ maxActive: 0 }, /keyed.maxActive/],
    [{ workers: 3, maxActive: 2 }, /keyed.maxActive.*at least the number of workers, 3/],
    [{ worker: 2 }, /Did you mean "workers"/],
  ])
    await t.rejects(sup.startChild({ id: 'lists', actor: actors.thread, keyed }), {
      code: 'ERR_INVALID_OPTION',
      message,
    });
});
