// The rules of OTP's supervisor that its recorded traces do not reach.
import { createSupervisor } from 'overtree';
import t from 'tap';
import { manualClock, settle } from '../support/clock.js';
import { failure, memoryLogger } from '../support/index.js';

/** A tree of in-process children on a manual clock. `build` gets a maker of children that write to `log`. */
function garden(t, build) {
  const clock = manualClock();
  const log = [];
  const contexts = {};
  const wait = (ms) => ms && new Promise((resolve) => ms < Infinity && clock.after(ms, resolve));
  const leaf = (id, { startMs, stopMs, fails = () => false, onStart, ...spec } = {}) => {
    let starts = 0;
    return {
      id,
      async start(ctx) {
        contexts[id] = ctx;
        await wait(startMs);
        if (fails(++starts)) throw (log.push(`fail ${id}`), new Error(`${id} cannot start`));
        log.push(`start ${id}`);
        onStart?.(ctx, starts);
        return `${id}${starts}`;
      },
      async stop() {
        log.push(`stop ${id}`);
        await wait(stopMs);
      },
      ...spec,
    };
  };
  const booting = createSupervisor({ logger: false, clock, ...build(leaf) });
  booting.then(
    (sup) => (sup.done.catch(() => {}), t.teardown(() => sup.stop({ timeout: 0 }))),
    () => {},
  );
  const crash = (...ids) => (ids.forEach((id) => contexts[id].exit(new Error(`${id} crashed`))), settle());
  return { booting, clock, leaf, contexts, crash, taken: () => log.splice(0) };
}

async function grown(t, build) {
  const made = garden(t, build);
  const sup = await made.booting;
  made.taken();
  return { ...made, sup, states: (path) => sup.whichChildren(path).map(({ id, state }) => `${id} ${state}`) };
}

t.test('a bad spec is refused, with its path, before anything starts', async (t) => {
  const start = () => t.fail('nothing should start');
  const nested = (...children) => ({
    children: [
      { id: 'first', start },
      { id: 'outer', children },
    ],
  });
  const cases = [
    [nested({ id: 'x', start }, { id: 'x', start }), /Duplicate child id "outer\/x"/],
    [nested({ id: 'x', strategy: 'one_for_some', children: [] }), /"outer\/x.strategy" must be one of/],
    [nested({ id: 'x', start, significant: true }), /"outer\/x" cannot be significant and permanent/],
    [nested({ id: 'x', start, significant: true, restart: 'transient' }), /"outer" needs "autoShutdown"/],
    [nested({ id: 'x', start, intake: true }), /"outer\/x" cannot be "intake"/],
    [nested({ id: 'x', start, shutdwon: 1 }), /"outer\/x.shutdwon". Did you mean "shutdown"/],
    [nested({ id: 'x' }), /"outer\/x" needs one of "start", "task", "actor", "command" or "children"/],
    [nested({ id: 'x', task: () => {} }), /"outer\/x.task" must be a task/],
    [nested({ id: 'x', actor: {} }), /"outer\/x.actor" must be an actor/],
    [nested({ id: 'a/b', start }), /a name without "\/"/],
    [{ strategy: 'simple_one_for_one', children: [{ id: 'x', start }] }, /starts empty/],
    [{ intensity: -1 }, /"intensity"/],
    [{ period: 0 }, /"period"/],
  ];
  for (const [options, message] of cases)
    await t.rejects(createSupervisor(options), { code: 'ERR_INVALID_OPTION', message });
});

t.test('a failed boot is wrapped once per level, and rolled back in reverse', async (t) => {
  const { booting, taken } = garden(t, (leaf) => ({
    children: [leaf('a'), { id: 's', children: [leaf('b'), leaf('c', { fails: () => true }), leaf('d')] }],
  }));
  t.match(await failure(booting), {
    code: 'ERR_CHILD_START',
    path: 's',
    cause: { code: 'ERR_CHILD_START', path: 's/c', cause: { message: 'c cannot start' } },
  });
  t.strictSame(taken(), ['start a', 'start b', 'fail c', 'stop b', 'stop a']);
});

t.test('a start has no timeout, and a child that dies meanwhile is restarted after the boot', async (t) => {
  const { booting, clock, crash, taken } = garden(t, (leaf) => ({
    children: [leaf('a'), leaf('b', { startMs: 3_600_000 })],
  }));
  while (clock.pending === 0) await settle();
  await crash('a');
  t.strictSame(taken(), ['start a']);
  await clock.advance(3_600_000);
  await booting;
  t.strictSame(taken(), ['start b', 'stop a', 'start a']);
});

t.test('a call waits for a group restart to finish', async (t) => {
  const { sup, clock, crash, taken } = await grown(t, (leaf) => ({
    strategy: 'one_for_all',
    children: [leaf('a', { stopMs: 100 }), leaf('b')],
  }));
  await crash('b');
  const terminated = sup.terminateChild('b');
  await clock.advance(99);
  t.strictSame(taken(), ['stop b', 'stop a']);
  await clock.advance(1);
  await terminated;
  t.strictSame(taken(), ['start a', 'start b', 'stop b']);
});

t.test(
  'shutdown limits are per child and add up; a child past its limit is abandoned and reported',
  async (t) => {
    const { sup, clock, taken } = await grown(t, (leaf) => ({
      children: [leaf('a', { stopMs: Infinity }), leaf('b', { stopMs: 7000, shutdown: '1s' })],
    }));
    const exits = [];
    sup.on('child.exit', ({ path, reason }) => exits.push(`${path} ${reason} at ${clock.now()}`));
    const stopped = sup.stop();
    await clock.advance(6000);
    await stopped;
    t.strictSame(taken(), ['stop b', 'stop a']);
    t.strictSame(exits, ['b abandoned at 1000', 'a abandoned at 6000']);
    t.match(sup.health().abandoned, [
      { kind: 'child', id: 'b' },
      { kind: 'child', id: 'a' },
    ]);
    await clock.advance(1000);
    t.strictSame(
      sup.health().abandoned.map(({ id }) => id),
      ['a'],
    );
  },
);

t.test('an infinite shutdown waits, and is the default for a supervisor', async (t) => {
  const { sup, clock } = await grown(t, (leaf) => ({
    children: [{ id: 's', children: [leaf('a', { stopMs: 60_000, shutdown: Infinity })] }],
  }));
  let over = false;
  void sup.terminateChild('s').then(() => (over = true));
  await clock.advance(59_999);
  t.notOk(over);
  await clock.advance(1);
  t.ok(over);
});

t.test('a child that crashes while it is being stopped causes no restart and costs nothing', async (t) => {
  const { sup, clock, crash, taken, states } = await grown(t, (leaf) => ({
    intensity: 0,
    children: [leaf('a', { stopMs: 10 })],
  }));
  const terminated = sup.terminateChild('a');
  await settle();
  await crash('a');
  await clock.advance(10);
  await terminated;
  t.strictSame([taken(), states(), sup.health().state], [['stop a'], ['a stopped'], 'running']);
});

t.test(
  "when a child supervisor's shutdown runs out, its remaining children are all stopped at once",
  async (t) => {
    const { sup, clock, taken } = await grown(t, (leaf) => {
      const slow = (id) => leaf(id, { stopMs: Infinity, shutdown: Infinity });
      return { children: [{ id: 's', shutdown: 100, children: [slow('a'), slow('b'), slow('c')] }] };
    });
    const terminated = sup.terminateChild('s');
    await clock.advance(99);
    t.strictSame(taken(), ['stop c']);
    await clock.advance(2);
    await terminated;
    t.strictSame(taken().sort(), ['stop a', 'stop b']);
    t.equal(sup.health().abandoned.length, 3);
  },
);

t.test('exit() and exit(null) are clean, and anything else is a crash', async (t) => {
  const { contexts, states } = await grown(t, (leaf) => ({
    children: ['a', 'b', 'c', 'd'].map((id) => leaf(id, { restart: 'transient' })),
  }));
  const { a, b, c, d } = contexts;
  [a.exit(), b.exit(null), c.exit('a string'), d.exit(0)];
  await settle();
  t.strictSame(states(), ['a stopped', 'b stopped', 'c running', 'd running']);
  t.ok(a.signal.aborted);
});

t.test('a supervisor with no children left stays alive', async (t) => {
  const { sup, leaf, crash, states } = await grown(t, (leaf) => ({
    children: [leaf('a', { restart: 'temporary' })],
  }));
  await crash('a');
  t.strictSame(states(), []);
  t.match(await sup.startChild(leaf('b')), { id: 'b', state: 'running' });
});

t.test('a group restart brings back a child that was terminated', async (t) => {
  const { sup, crash, states } = await grown(t, (leaf) => ({
    strategy: 'one_for_all',
    children: [leaf('a'), leaf('b')],
  }));
  await sup.terminateChild('b');
  await crash('a');
  t.strictSame(states(), ['a running', 'b running']);
});

t.test('a call gets in between restart attempts, and terminateChild cancels the retry', async (t) => {
  const { sup, contexts, taken, states } = await grown(t, (leaf) => ({
    strategy: 'rest_for_one',
    children: [leaf('a', { fails: (start) => start > 1 }), leaf('b')],
  }));
  contexts.a.exit(new Error('crashed'));
  const refusals = [sup.restartChild('a'), sup.deleteChild('a'), sup.startChild({ id: 'a', start() {} })].map(
    failure,
  );
  await sup.terminateChild('a');
  await settle();
  t.match(await Promise.all(refusals), [
    { code: 'ERR_CHILD_RUNNING', message: /restarting/ },
    { code: 'ERR_CHILD_RUNNING', message: /restarting/ },
    { code: 'ERR_CHILD_EXISTS' },
  ]);
  t.strictSame(taken(), ['stop a', 'stop b', 'fail a']);
  t.strictSame(states(), ['a stopped', 'b stopped']);
});

t.test('two crashes at once cost one restart if the first restart covers the second', async (t) => {
  const cases = [
    ['one_for_all', ['b', 'a'], 'running'],
    ['rest_for_one', ['a', 'b'], 'running'],
    ['rest_for_one', ['b', 'a'], 'stopped'],
  ];
  for (const [strategy, order, state] of cases) {
    const { sup, crash } = await grown(t, (leaf) => ({
      strategy,
      intensity: 1,
      children: [leaf('a'), leaf('b')],
    }));
    await crash(...order);
    t.equal(sup.health().state, state, `${strategy}: ${order}`);
  }
});

t.test('a restart counts for exactly the period', async (t) => {
  for (const [gap, state] of [
    [1000, 'stopped'],
    [1001, 'running'],
  ]) {
    const { sup, clock, crash } = await grown(t, (leaf) => ({
      intensity: 1,
      period: '1s',
      children: [leaf('a')],
    }));
    await crash('a');
    await clock.advance(gap);
    await crash('a');
    t.equal(sup.health().state, state, `after ${gap} ms`);
  }
});

t.test(
  'by default the eleventh restart in a minute gives up, saying which child, how often and why',
  async (t) => {
    const logger = memoryLogger();
    const { sup, crash, taken } = await grown(t, (leaf) => ({
      logger,
      children: [leaf('db'), leaf('http')],
    }));
    for (let i = 0; i < 10; i++) await crash('db');
    t.equal(sup.health().status, 'ok');
    taken();
    await crash('db');
    const message = /root supervisor gave up: child "db" went down after 10 restarts within 1m.*db crashed/;
    await t.rejects(sup.done, {
      code: 'ERR_RESTART_LIMIT',
      child: 'db',
      message,
      cause: { message: 'db crashed' },
    });
    t.strictSame(taken(), ['stop db', 'stop http']);
    t.match(
      logger.lines.find(({ event }) => event === 'supervisor.giveUp'),
      { level: 'error', message },
    );
    t.match(sup.health(), { status: 'down', reasons: [message] });
  },
);

t.test('a restarted supervisor has lost the children that were added to it', async (t) => {
  const { sup, leaf, crash, states } = await grown(t, (leaf) => ({
    children: [{ id: 's', intensity: 0, children: [leaf('a')] }],
  }));
  await sup.startChild(leaf('added'), { under: 's' });
  t.strictSame(states('s'), ['a running', 'added running']);
  await crash('a');
  t.strictSame(states('s'), ['a running']);
  t.strictSame(sup.whichChildren(), [
    { id: 's', path: 's', kind: 'supervisor', state: 'running', restarts: 1 },
  ]);
});

t.test('an exit that a group restart swallows does not shut the supervisor down', async (t) => {
  const { contexts, states } = await grown(t, (leaf) => ({
    strategy: 'one_for_all',
    autoShutdown: 'any_significant',
    children: [leaf('a'), leaf('b', { restart: 'transient', significant: true })],
  }));
  const { a, b } = contexts;
  a.exit(new Error('crashed'));
  b.exit();
  await settle();
  t.strictSame(states(), ['a running', 'b running']);
});

t.test('all_significant waits for one that is restarting, and then resolves done', async (t) => {
  const significant = { restart: 'transient', significant: true };
  const { sup, clock, contexts, crash } = await grown(t, (leaf) => ({
    autoShutdown: 'all_significant',
    children: [leaf('a', { ...significant, backoff: { initial: 50, jitter: 0 } }), leaf('b', significant)],
  }));
  await crash('a');
  contexts.b.exit();
  await clock.advance(50);
  t.equal(sup.health().state, 'running');
  contexts.a.exit();
  await t.resolves(sup.done);
});

t.test('startChild appends, refuses a known id, and keeps nothing of a failed start', async (t) => {
  const { sup, leaf, states } = await grown(t, (leaf) => ({
    intensity: 0,
    children: [leaf('a'), leaf('idle')],
  }));
  await sup.terminateChild('idle');
  await sup.startChild(leaf('b'));
  await t.rejects(sup.startChild(leaf('a')), { code: 'ERR_CHILD_EXISTS' });
  await t.rejects(sup.startChild(leaf('idle')), { code: 'ERR_CHILD_EXISTS' });
  await t.rejects(sup.startChild(leaf('c', { fails: () => true })), { code: 'ERR_CHILD_START' });
  t.strictSame(states(), ['a running', 'idle stopped', 'b running']);
});

t.test(
  'a call to a supervisor that is down is ERR_NOT_RUNNING, and an unknown path gets a suggestion',
  async (t) => {
    const { sup, leaf } = await grown(t, (leaf) => ({
      children: [{ id: 'ingest', children: [leaf('poll')] }],
    }));
    await t.rejects(sup.restartChild('ingest/pol'), {
      code: 'ERR_CHILD_NOT_FOUND',
      message: /Did you mean "poll"/,
    });
    await sup.terminateChild('ingest');
    await t.rejects(sup.restartChild('ingest/poll'), { code: 'ERR_NOT_RUNNING' });
    await sup.stop();
    await t.rejects(sup.startChild(leaf('late')), { code: 'ERR_NOT_RUNNING' });
  },
);

t.test(
  'get gives the value of the current incarnation, to the supervisor and to later siblings',
  async (t) => {
    const seen = [];
    const { sup, crash } = await grown(t, (leaf) => ({
      strategy: 'rest_for_one',
      children: [leaf('db'), leaf('api', { onStart: (ctx) => seen.push(ctx.get('db')) })],
    }));
    await crash('db');
    t.strictSame([seen, sup.get('db')], [['db1', 'db2'], 'db2']);
    await sup.terminateChild('db');
    t.throws(() => sup.get('db'), { code: 'ERR_NOT_RUNNING' });
  },
);

t.test(
  'simple_one_for_one restarts each alone, forgets those that end, and keeps to maxChildren',
  async (t) => {
    const { sup, leaf, contexts, crash, taken, states } = await grown(t, () => ({
      strategy: 'simple_one_for_one',
      maxChildren: 3,
    }));
    await sup.startChild(leaf('a'));
    await sup.startChild(leaf('b', { restart: 'transient' }));
    const unnamed = await sup.startChild({ start() {} });
    await t.rejects(sup.startChild(leaf('c')), { code: 'ERR_LIMIT', message: /maxChildren/ });
    taken();
    await crash('a');
    t.strictSame(taken(), ['stop a', 'start a']);
    contexts.b.exit();
    await sup.terminateChild(unnamed.path);
    t.strictSame(states(), ['a running']);
    await t.rejects(sup.restartChild('b'), { code: 'ERR_CHILD_NOT_FOUND' });
  },
);

t.test('simple_one_for_one asks all its children to stop at once', async (t) => {
  const { sup, leaf, clock, taken } = await grown(t, () => ({ strategy: 'simple_one_for_one' }));
  for (const id of ['a', 'b', 'c']) await sup.startChild(leaf(id, { stopMs: Infinity, shutdown: 100 }));
  taken();
  const stopped = sup.stop();
  await settle();
  t.equal(taken().length, 3);
  await clock.advance(100);
  await t.resolves(stopped);
});

t.test('a child in its backoff is restarting, blocks nothing, and waits longer each time', async (t) => {
  const { sup, clock, crash, states } = await grown(t, (leaf) => ({
    children: [leaf('a', { backoff: { initial: 100, max: 1000, jitter: 0 } }), leaf('b')],
  }));
  for (const [uptime, delay] of [
    [0, 100],
    [0, 200],
    [1001, 100],
  ]) {
    await clock.advance(uptime);
    await crash('a', 'b');
    await clock.advance(delay - 1);
    t.strictSame(states(), ['a restarting', 'b running']);
    t.match(sup.health(), { status: 'degraded', reasons: ['Child "a" is restarting: a crashed'] });
    await clock.advance(1);
    t.strictSame(states(), ['a running', 'b running']);
  }
  await crash('a');
  await sup.stop();
  t.equal(clock.pending, 0);
});

t.test('a child that crashes in a loop, with no limit, still lets the event loop turn', async (t) => {
  const { sup } = await grown(t, (leaf) => ({
    intensity: Infinity,
    children: [leaf('a', { onStart: (ctx) => ctx.exit() })],
  }));
  await settle();
  await sup.stop();
  t.ok(sup.whichChildren()[0].restarts > 0);
});
