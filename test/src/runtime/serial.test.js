import t from 'tap';
import * as actors from '../../fixtures/actors.js';
import { fibonacci } from '../../fixtures/family.js';
import { code, compute, gate, script, where } from '../../fixtures/tasks.js';
import { start } from '../../support/index.js';

/** Whether a child on the supervisor's thread, and a listener, get the parent's own object. */
async function viaHost(ctx, { echo }) {
  const box = { n: 1 };
  ctx.emit('box', box);
  box.n++;
  return box === (await ctx.run(echo, box, { isolation: 'inline' }));
}

async function observe(sup) {
  const isolation = 'thread';
  const box = { n: 0 };
  const boxed = code(
    (_, __, box) => ({ n: ++box.n, kind: box.constructor.name, instance: new (class Row {})() }),
    box,
  );
  const emitted = [];
  sup.on('task.event', ({ name, data }) => name === 'box' && emitted.push(data));
  const handles = [
    sup.spawn(script, boxed, { isolation }),
    sup.spawn(script, boxed, { isolation: 'process' }),
    sup.spawn(
      script,
      code(() => ({ f() {} })),
      { isolation },
    ),
    sup.spawn(
      script,
      code(() => Promise.reject(Object.assign(new TypeError('no'), { code: 'E', f() {} }))),
      { isolation },
    ),
    sup.spawn(gate, 0, { timeout: 20 }),
    sup.spawn(compute, 60, { timeout: 20 }),
    sup.spawn(script, code(viaHost), { isolation }),
    sup.spawn(fibonacci, 2, { isolation }),
    sup.spawn(fibonacci, 4, { isolation }),
  ];
  const outcomes = await sup.collect(handles);
  return {
    box,
    emitted,
    outcomes: outcomes.map(({ status, value, error }) => ({
      status,
      value,
      error: error && [
        error.name,
        { ...error, worker: undefined, pool: undefined, activity: undefined, taskStack: undefined },
      ],
    })),
  };
}

t.test('serial mode gives the same results, isolation of values, limits and timeouts', async (t) => {
  const limits = { maxDepth: 2 };
  const parallel = await observe(await start(t, { limits }));
  t.strictSame(await observe(await start(t, { limits, serial: true })), parallel);
  t.strictSame(
    parallel.outcomes.map(({ status }) => status),
    ['ok', 'ok', 'error', 'error', 'timeout', 'timeout', 'ok', 'ok', 'error'],
  );
  t.equal(parallel.box.n, 0);
});

t.test(
  'OVERTREE_DEBUG=serial keeps tasks on this thread and maps one at a time, but actors keep their workers',
  async (t) => {
    process.env.OVERTREE_DEBUG = 'serial';
    const sup = await start(t, { children: [{ id: 'counter', actor: actors.thread }] });
    delete process.env.OVERTREE_DEBUG;
    const order = [];
    sup.on('*', ({ type }) => /task.(start|end)/.test(type) && order.push(type));
    const outcomes = await sup.map(where, [1, 2], { isolation: 'process', concurrency: 2 }).toArray();
    t.strictSame(
      outcomes.map(({ value }) => value),
      Array(2).fill({ pid: process.pid, threadId: 0 }),
    );
    t.strictSame(order, ['task.start', 'task.end', 'task.start', 'task.end']);
    t.not((await sup.actor('counter').where()).threadId, 0);
  },
);
