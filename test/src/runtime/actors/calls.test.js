import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { RUNTIME } from '#dist/src/runtime/keys.js';
import { LAST_TICKET } from '#dist/workers/wire/gate.js';
import * as counters from '../../../fixtures/actors.js';
import * as ledgers from '../../../fixtures/ledger-actor.js';
import { busy, code, script } from '../../../fixtures/tasks.js';
import { failure, next, start, tempDir, until, WORKERS } from '../../../support/index.js';

const upTo = (count) => Array.from({ length: count }, (_, n) => n);

/** Calls are sent ahead only once their method has been measured as short. */
async function withWarmLedger(t, actor, options = {}) {
  const sup = await start(t, { children: [{ id: 'book', actor }], ...options });
  const book = sup.actor('book');
  await Promise.all(upTo(500).map(() => book.step({})));
  return { sup, book };
}

const poolOf = (sup) => sup.health().pools.find(({ name }) => name === 'child:book');

for (const place of WORKERS) {
  t.test(`${place}: a method call has events, statistics and a place in the failures`, async (t) => {
    const sup = await start(t, { children: [{ id: 'tally', actor: counters[place] }] });
    const events = [];
    sup.on('*', (event) => events.push(event));
    await sup.actor('tally').add(2);
    await t.rejects(sup.actor('tally').fail(), { code: 'E_FAR' });
    const [add, fail] = ['add', 'fail'].map((method) => `${place}Counter.${method}`);
    t.strictSame(
      events.map(({ type, execution, outcome }) => [type, execution.name, outcome?.status, outcome?.value]),
      [
        ['task.start', add, undefined, undefined],
        ['task.end', add, 'ok', 2],
        ['task.start', fail, undefined, undefined],
        ['task.end', fail, 'error', undefined],
      ],
    );
    const { tasks, failures } = sup.health();
    t.has(tasks, {
      ok: 1,
      error: 1,
      running: 0,
      queued: 0,
      byName: { [add]: { ok: 1 }, [fail]: { error: 1 } },
    });
    t.has(failures, [{ id: events[3].execution.id, name: fail, status: 'error', code: 'E_FAR' }]);
  });

  t.test(`${place}: calls that were sent ahead of a death run once each, in order`, async (t) => {
    const { sup, book } = await withWarmLedger(t, ledgers[place]);
    const file = join(tempDir(t), 'steps');
    const troubles = { 40: 'exit', 41: 'exit', 150: 'spin', 260: 'throw later' };
    const outcomes = await Promise.allSettled(
      upTo(400).map((n) => book.step({ file, n, then: troubles[n] })),
    );
    t.strictSame(readFileSync(file, 'utf8').trim().split('\n').map(Number), upTo(400));
    const failures = outcomes.flatMap(({ reason }, n) =>
      reason ? [[n, reason.code, reason.reason, reason.task]] : [],
    );
    t.strictSame(failures, [
      [40, 'ERR_WORKER_CRASH', 'exit', 'book.step'],
      [41, 'ERR_WORKER_CRASH', 'exit', 'book.step'],
      [150, 'ERR_TASK_TIMEOUT', undefined, 'book.step'],
      [260, 'ERR_WORKER_CRASH', 'uncaught', 'book.step'],
    ]);
    t.equal(sup.whichChildren()[0].restarts, 4);
  });

  t.test(
    `${place}: a call times out if the actor is too busy with a timer of its own to start it`,
    async (t) => {
      const logger = { debug() {}, warn() {}, error() {} };
      const spinning = new Promise((resolve) => (logger.info = resolve));
      const { book } = await withWarmLedger(t, ledgers[place], { logger });
      await Promise.all([book.spinSoon(), spinning]);
      const [late, after] = await Promise.allSettled([book.step({ n: 1 }), book.step({ n: 2 })]);
      t.match([late.reason, after.value], [{ code: 'ERR_TASK_TIMEOUT', task: 'book.step' }, 2]);
      t.strictSame(await book.marks(), [2]);
    },
  );

  t.test(`${place}: an actor outlives its ticket numbers, and its pool's maxTasks`, async (t) => {
    const { sup, book } = await withWarmLedger(t, ledgers[place], { pools: { [place]: { maxTasks: 3 } } });
    const [{ tickets }] = sup[RUNTIME].pools.all.at(-1).workers;
    tickets.renumber(LAST_TICKET - 100);
    t.strictSame(await Promise.all(upTo(300).map((n) => book.step({ n }))), upTo(300));
    t.strictSame([(await book.marks()).slice(500), sup.whichChildren()[0].restarts], [upTo(300), 0]);
    t.ok(tickets.lastSent < 1000, 'the numbers have started over');
  });

  t.test(`${place}: a child that stays in the actor's worker, or litters it, holds up no call`, async (t) => {
    const { sup, book } = await withWarmLedger(t, ledgers[place]);
    await Promise.all([
      next(sup, 'task.start', ({ execution }) => execution.name === 'lodger'),
      book.keepChild(),
    ]);
    t.equal(await book.step({ n: 1 }), 1);
    t.match(poolOf(sup).workers, [{ state: 'idle', tasks: [{ name: 'lodger' }] }]);
    await Promise.all([next(sup, 'task.stray'), book.litter()]);
    t.strictSame([await book.step({ n: 2 }), sup.whichChildren()[0].restarts], [2, 0]);
  });
}

/** A call that keeps the actor until `release`. */
function holdingCall() {
  const held = new Int32Array(new SharedArrayBuffer(8));
  const release = () => (Atomics.store(held, 1, 1), Atomics.notify(held, 1));
  return { input: { n: 'held', then: 'hold', held }, reached: () => Atomics.wait(held, 0, 0), release };
}

for (const moves of [false, true]) {
  t.test(
    `a call behind one that ${moves ? 'moves' : 'copies'} memory is withdrawn if the task that made it fails`,
    async (t) => {
      const { sup, book } = await withWarmLedger(t, ledgers.patient);
      const { input, release } = holdingCall();
      const leave = async (ctx, { transfer }, [first, moves]) => {
        const bytes = new ArrayBuffer(8);
        ctx.actor('book').step(transfer({ ...first, bytes }, moves ? [bytes] : []));
        ctx.actor('book').step({ n: 'unwanted' });
        await new Promise((resolve) => process.nextTick(resolve));
        if (!moves) Atomics.wait(first.held, 0, 0);
        JSON.parse('{');
      };
      // It calls the actor while the call that it hears of is being withdrawn.
      const noted = next(
        sup,
        'task.end',
        ({ outcome }) => outcome.status === 'cancelled' && book.mark('noted'),
      );
      await t.rejects(sup.run(script, code(leave, [input, moves])), { name: 'SyntaxError' });
      release();
      await noted;
      t.strictSame((await book.marks()).slice(500), ['held', 'noted']);
    },
  );
}

t.test(
  'an actor that is stopped finishes one call, and those that were sent ahead go to its successor',
  async (t) => {
    const { sup, book } = await withWarmLedger(t, ledgers.patient);
    const { input, reached, release } = holdingCall();
    const calls = [book.step(input), ...upTo(20).map((n) => book.step({ n }))];
    const started = next(sup, 'task.start');
    await new Promise((resolve) => process.nextTick(resolve));
    reached();
    await started;
    const restarted = Promise.all([sup.terminateChild('book'), sup.restartChild('book')]);
    await nextTurn();
    release();
    await restarted;
    t.strictSame([await Promise.all(calls), await book.marks()], [['held', ...upTo(20)], upTo(20)]);
  },
);

t.test('a call that overruns while the host is blocked takes no other call with it', async (t) => {
  const { book } = await withWarmLedger(t, ledgers.hasty);
  const calls = Promise.allSettled([book.step({ ms: 450 }), book.step({ n: 1 }), book.step({ n: 2 })]);
  await new Promise((resolve) => process.nextTick(resolve));
  busy(600);
  t.match(await calls, [{ reason: { code: 'ERR_TASK_TIMEOUT' } }, { value: 1 }, { value: 2 }]);
  t.strictSame(await book.marks(), [1, 2]);
});

t.test('a port that is returned to a thread gets there, whether or not the host listens', async (t) => {
  const { sup } = await withWarmLedger(t, ledgers.patient);
  const read = code(async (ctx) => {
    const { port } = await ctx.actor('book').port();
    return new Promise((resolve) => port.once('message', resolve));
  });
  t.equal(await sup.run(script, read, { isolation: 'thread' }), 'through');
  sup.on('task.end', () => {});
  t.equal(await sup.run(script, read, { isolation: 'thread' }), 'through');
});

t.test('a listener that records every end in an actor does not feed itself', async (t) => {
  const { sup, book } = await withWarmLedger(t, ledgers.patient);
  const recording = [];
  const off = sup.on('task.end', ({ execution }) =>
    recording.push(nextTurn().then(() => book.mark(execution.name))),
  );
  await sup.run(
    script,
    code(() => {}),
  );
  for (const recorded of recording) await recorded;
  off();
  t.strictSame((await book.marks()).slice(500), ['script', 'patientLedger.mark']);
});

t.test("a call has its caller's metadata, and a full mailbox is a failure that health shows", async (t) => {
  const sup = await start(t, { children: [{ id: 'tally', actor: counters.cramped }] });
  for (const isolation of ['inline', ...WORKERS]) {
    const ended = next(sup, 'task.end');
    const call = code((ctx) => ctx.actor('tally').add(0));
    await sup.run(script, call, { isolation, metadata: { isolation } });
    t.has(await ended, { execution: { name: 'crampedCounter.add', depth: 0 }, metadata: { isolation } });
  }
  const calls = upTo(4).map(() => sup.actor('tally').add(1));
  t.has(sup.health().pools.at(-1), { name: 'child:tally', queued: 3 });
  await Promise.allSettled(calls);
  t.has(sup.health().failures, [{ status: 'rejected', code: 'ERR_QUEUE_FULL' }]);
});

t.test("the supervisor's default timeout and retry are not for an actor's calls", async (t) => {
  const defaults = { timeout: 1, deadline: 1, retry: { attempts: 3 } };
  const sup = await start(t, { defaults, children: [{ id: 'tally', actor: counters.thread }] });
  t.equal(await sup.actor('tally').overlap(), 1);
  await t.rejects(sup.actor('tally').fail(), { code: 'E_FAR' });
  t.has(sup.health().tasks, { retried: 0, timeout: 0 });
});

t.test('a service that always has calls under way does not hold up the drain', async (t) => {
  const chatter = async (ctx) => {
    for (;;) await ctx.actor('tally').overlap();
  };
  const ends = [];
  const children = [
    { id: 'tally', actor: counters.thread },
    { id: 'chatty', start: (ctx) => void ends.push(failure(chatter(ctx)), failure(chatter(ctx))) },
  ];
  const sup = await start(t, { children });
  const exit = next(sup, 'child.exit', ({ path }) => path === 'tally');
  await until(() => sup.health().tasks.ok > 2);
  await sup.stop({ timeout: Infinity });
  t.equal((await exit).reason, 'stopped');
  t.match(await Promise.all(ends), [{ code: 'ERR_NOT_RUNNING' }, { code: 'ERR_NOT_RUNNING' }]);
});

t.test(
  'waiting calls go to another actor that takes the path, if it is in the same kind of worker',
  async (t) => {
    for (const [actor, expected] of [
      [counters.hasty, 1],
      [counters.process, 'ERR_NOT_RUNNING'],
    ]) {
      const sup = await start(t, {
        children: [{ id: 'tally', actor: counters.thread, args: { start: 10 } }],
      });
      const tally = sup.actor('tally');
      const calls = [tally.overlap(), tally.add(1).catch(({ code }) => code)];
      await Promise.all([
        sup.terminateChild('tally'),
        sup.deleteChild('tally'),
        sup.startChild({ id: 'tally', actor }),
      ]);
      t.strictSame(await Promise.all(calls), [1, expected]);
    }
  },
);
