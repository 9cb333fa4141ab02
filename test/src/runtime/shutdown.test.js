import { createSupervisor, defineTask } from 'overtree';
import t from 'tap';
import * as actors from '../../fixtures/actors.js';
import { code, echo, gate, script, spin } from '../../fixtures/tasks.js';
import { settle } from '../../support/clock.js';
import { isAlive, seen, start, until } from '../../support/index.js';

t.test(
  'stop() ends the intake, refuses new calls, drains, then stops the other children in reverse',
  async (t) => {
    const order = [];
    const service = (id, more) => ({
      id,
      start: (ctx) => ctx,
      stop: (ctx) => ctx.run(echo, id).then((value) => order.push(value)),
      ...more,
    });
    const sup = await start(t, {
      children: [
        service('db'),
        service('http', { intake: true, stop: async () => order.push(await sup.run(echo, 'last request')) }),
        service('cache'),
      ],
    });
    const parent = async (ctx, { echo }) => (
      ctx.emit('waiting'),
      await ctx.receive(),
      ctx.run(echo, 'descendant')
    );
    const inFlight = sup.spawn(script, code(parent), { isolation: 'thread' });
    await seen(inFlight, 'waiting');

    const stopped = sup.stop();
    t.match(sup.health(), { status: 'down', state: 'stopping' });
    await until(() => sup.whichChildren()[1].state === 'stopped' && order.length > 0);
    await settle();
    t.match(await sup.spawn(echo).outcome, { status: 'rejected', error: { code: 'ERR_STOPPED' } });
    void inFlight.result.then((value) => order.push(value));
    inFlight.send();
    await Promise.all([stopped, sup.stop(), sup.done]);
    t.strictSame(order, ['last request', 'descendant', 'cache', 'db']);
    t.strictSame([sup.health().state, sup.health().pools.flatMap(({ workers }) => workers)], ['stopped', []]);
  },
);

t.test("the drain includes queued tasks and actors' mailboxes", async (t) => {
  const sup = await start(t, {
    pools: { thread: { size: 1 } },
    children: [{ id: 'counter', actor: actors.thread }],
  });
  const calls = [1, 2, 3].flatMap((n) => [
    sup.run(echo, n, { isolation: 'thread' }),
    sup.actor('counter').overlap(),
  ]);
  await sup.stop();
  t.strictSame(await Promise.all(calls), [1, 1, 2, 1, 3, 1]);
});

t.test('at the timeout, what is left is cancelled and killed', async (t) => {
  const sup = await start(t, {
    pools: { process: { size: 1 } },
    children: [{ id: 'stubborn', start() {}, stop: () => new Promise(() => {}), shutdown: Infinity }],
  });
  const deaf = defineTask({ name: 'deaf', run: () => new Promise(() => {}) });
  const options = { isolation: 'process', grace: '1h' };
  const handles = [sup.spawn(spin, undefined, options), sup.spawn(echo, 1, options), sup.spawn(deaf)];
  const { data } = await seen(handles[0], 'spinning');
  await sup.stop({ timeout: 20 });
  t.match(
    await sup.collect(handles),
    Array(3).fill({ status: 'cancelled', error: { message: /did not stop within 20ms/ } }),
  );
  t.notOk(isAlive(data.pid));
});

t.test('when the root gives up, calls are cancelled with the reason', async (t) => {
  const sup = await start(t, { intensity: 0, children: [{ id: 'db', start: (ctx) => ctx }] });
  const handle = sup.spawn(gate);
  sup.get('db').exit(new Error('lost'));
  await t.rejects(sup.done, { code: 'ERR_RESTART_LIMIT' });
  t.match(await handle.outcome, { status: 'cancelled', error: { cause: { code: 'ERR_RESTART_LIMIT' } } });
});

t.test("a service's calls are cancelled once it has stopped", async (t) => {
  const sup = await start(t, {
    children: [{ id: 'poller', start: (ctx) => ({ waiting: ctx.run(gate), ctx }) }],
  });
  const { waiting, ctx } = sup.get('poller');
  await sup.terminateChild('poller');
  await t.rejects(waiting, { code: 'ERR_TASK_CANCELLED', message: /"poller", which called it, has stopped/ });
  await t.rejects(ctx.run(echo), { code: 'ERR_TASK_CANCELLED' });
});

t.test('it can be disposed of, and installs no handlers in the host', async (t) => {
  const listeners = () => process.eventNames().map((name) => [name, process.listenerCount(name)]);
  const before = listeners();
  const sup = await createSupervisor();
  await Promise.all(['thread', 'process'].map((isolation) => sup.run(echo, 1, { isolation })));
  t.strictSame(listeners(), before);
  await sup[Symbol.asyncDispose]();
  await t.resolves(sup.done);
});

t.test(
  'a root that is giving up is down, and admits no calls, while its children are still stopping',
  async (t) => {
    let finish;
    const sup = await start(t, {
      intensity: 0,
      children: [
        { id: 'slow', start() {}, stop: () => new Promise((resolve) => (finish = resolve)) },
        { id: 'db', start: (ctx) => ctx },
      ],
    });
    sup.get('db').exit(new Error('lost'));
    await settle();
    t.match(sup.health(), { status: 'down', state: 'stopping' });
    await t.rejects(sup.run(echo), { code: 'ERR_STOPPED' });
    finish();
    await t.rejects(sup.done, { code: 'ERR_RESTART_LIMIT' });
  },
);

t.test('a call from an abandoned child, made while the pools close, is refused', async (t) => {
  const sup = await start(t, {
    children: [{ id: 'slow', start: (ctx) => ctx, stop: () => new Promise(() => {}), shutdown: 0 }],
  });
  const ctx = sup.get('slow');
  await sup.run(echo, 1, { isolation: 'thread' });
  const late = new Promise((resolve) =>
    sup.on('worker.exit', () => resolve(ctx.run(echo, 1, { isolation: 'thread' }))),
  );
  await Promise.all([t.rejects(late, { code: 'ERR_STOPPED' }), sup.stop()]);
});
