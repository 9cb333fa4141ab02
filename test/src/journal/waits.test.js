import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineTask } from 'overtree';
import t from 'tap';
import { becomes, host, hostProcess, onBoth, scratch, sqliteAt } from '../../fixtures/journal/support.js';
import * as tasks from '../../fixtures/journal/tasks.js';
import { failure, next, PLACES, until } from '../../support/index.js';

const { echo, script } = tasks;
const inline = (name, run, options) => defineTask({ name, run, ...options });

onBoth(t, (t, fresh) => {
  t.test('signals are kept until awaited, each for one wait, in order, across a kill', async (t) => {
    const [at, { file, lines }] = [fresh(t), scratch(t)];
    const steps = [
      ['waitFor', 'a'],
      ['effect', 'stuck', { until: 'go' }],
      ['waitFor', 'b'],
      ['waitFor', 'a'],
    ];
    const sender = await host(t, at, tasks);
    await sender.runs.start(script, { file, steps }, { runId: 'r' });
    await sender.stop();
    const idle = await host(t, at, {});
    for (const [name, value] of [
      ['a', 1],
      ['a', 2],
      ['b', 3],
      ['a', 4],
    ])
      await idle.runs.signal('r', name, value);
    await idle.stop();

    const first = await hostProcess(t, at);
    await until(() => lines().length === 1);
    await first.kill();
    writeFileSync(`${file}.go`, '');
    t.same(await (await (await host(t, at, tasks)).runs.get('r')).result, [1, 'stuck', 3, 2]);
  });

  t.test('a sleep counts from when it first began, on whichever host', async (t) => {
    const at = fresh(t);
    const first = await host(t, at, tasks);
    const steps = [['all', ['sleep', '400d'], ['then', ['waitFor', 'poke'], ['waitFor', 'more']]]];
    await first.runs.start(script, { steps }, { runId: 'r' });
    const { wakeAt } = await becomes(first, 'r', 'waiting');
    await first.stop();
    const second = await host(t, at, tasks);
    await second.runs.signal('r', 'poke');
    t.match(await becomes(second, 'r', 'waiting'), { wakeAt, waitingFor: ['more'] });
  });

  t.test('a signal that is sent as the run leaves to wait is not missed', async (t) => {
    const sup = await host(t, fresh(t), tasks);
    const numbers = Array.from({ length: 30 }, (_, i) => i);
    const handle = await sup.runs.start(script, { steps: numbers.map(() => ['waitFor', 'n']) });
    for (const number of numbers) {
      await next(sup, 'task.end');
      await handle.signal('n', number);
    }
    t.same(await handle.result, numbers);
  });
});

for (const isolation of PLACES) {
  t.test(`${isolation}: children that wait hold no worker, so all of them get to begin`, async (t) => {
    const { file, lines } = scratch(t);
    const sup = await host(t, sqliteAt(t), tasks, { pools: { thread: { size: 1 }, process: { size: 1 } } });
    const names = ['a', 'b', 'c', 'd'];
    const child = (name) => [
      'script',
      [
        ['effect', name],
        ['step', `ask ${name}`, ['waitFor', name]],
      ],
      { isolation },
    ];
    const handle = await sup.runs.start(
      script,
      { file, steps: [['all', ...names.map(child)]] },
      { isolation },
    );
    t.same((await becomes(sup, handle.id, 'waiting')).waitingFor.sort(), names);
    t.match(sup.health(), { running: { length: 0 }, failures: { length: 0 } });
    t.equal(await sup.run(echo, 'free', { isolation }), 'free');

    for (const name of names.toReversed()) await handle.signal(name, name.toUpperCase());
    t.same(await handle.result, [names.map((name) => [name, [name.toUpperCase()]])]);
    t.same(
      lines()
        .filter((line) => line.length === 1)
        .sort(),
      names,
    );
  });

  t.test(
    `${isolation}: a map has 32 items in progress, waiting or not, and a replay pulls no more`,
    async (t) => {
      const { file, lines } = scratch(t);
      const sup = await host(t, sqliteAt(t), tasks);
      const items = Array.from({ length: 100 }, (_, i) => [
        ['note', i],
        ['waitFor', `item ${i}`],
        ['waitFor', 'never', { timeout: 0 }],
      ]);
      const steps = [
        ['catch', ['mapScripts', items, { failFast: true }]],
        ['waitFor', 'end'],
      ];
      const handle = await sup.runs.start(script, { file, steps }, { isolation });
      t.equal((await becomes(sup, handle.id, 'waiting')).waitingFor.length, 32);
      await handle.signal('item 31');
      t.same((await becomes(sup, handle.id, 'waiting')).waitingFor, ['end']);
      const before = lines();
      await handle.signal('end', 0);
      t.same([await handle.result, lines()], [['ERR_WAIT_TIMEOUT', 0], before]);
    },
  );

  t.test(`${isolation}: no timeout counts while it waits, but its deadline does`, async (t) => {
    const sup = await host(t, sqliteAt(t), tasks);
    const run = async (steps, options) =>
      (await sup.runs.start(script, { steps }, { isolation, ...options })).outcome;
    const forever = [['waitFor', 'never']];
    await run([['script', []]]);
    const [timed, own, childs] = await Promise.all([
      run([['script', [['sleep', '2500ms']]]], { timeout: '2s' }),
      run(forever, { deadline: '300ms' }),
      run([['catch', ['script', forever, { deadline: '300ms' }]]]),
    ]);
    t.equal(timed.status, 'ok');
    t.match(own, { status: 'timeout', error: { message: /deadline of 300ms( on \S+)?\.(?! It had not)/ } });
    t.same(childs.value, ['ERR_TASK_TIMEOUT']);
  });

  t.test(`${isolation}: attempts are counted across waits`, async (t) => {
    const { file, lines } = scratch(t);
    const sup = await host(t, sqliteAt(t), tasks);
    const options = { isolation, timeout: '1m', retry: { attempts: 3, backoff: { initial: 0 } } };
    const steps = [['script', [['attempt'], ['waitFor', 'never', { timeout: 50 }]], options]];
    const { error } = await (await sup.runs.start(script, { file, steps })).outcome;
    t.match(error, { code: 'ERR_WAIT_TIMEOUT', message: /signal "never" longer than the timeout of 50ms/ });
    t.same([...new Set(lines())], ['attempt 1', 'attempt 2', 'attempt 3']);
  });
}

t.test('a child is not called again until its own wait may be over', async (t) => {
  const { file, lines } = scratch(t);
  const sup = await host(t, sqliteAt(t), tasks);
  const names = ['a', 'b', 'c'];
  const child = (name) => [
    'script',
    [
      ['note', name],
      ['waitFor', name],
    ],
  ];
  const handle = await sup.runs.start(script, { file, steps: [['all', ...names.map(child)]] });
  for (const name of ['nobody', ...names]) {
    await becomes(sup, handle.id, 'waiting');
    await handle.signal(name);
  }
  await handle.result;
  t.same(lines(), [...names, ...names]);
});

t.test(
  'a body that leaves to wait hears of it by its signal, and none of its catch blocks runs',
  async (t) => {
    const heard = [];
    const body = inline('body', async (_, ctx) => {
      ctx.signal.addEventListener('abort', () => heard.push(ctx.signal.reason.code));
      return ctx.run(script, { steps: [['waitFor', 'x']] }).catch(() => heard.push('caught'));
    });
    const sup = await host(t, sqliteAt(t), { body });
    const handle = await sup.runs.start(body);
    await becomes(sup, handle.id, 'waiting');
    await handle.signal('x', 1);
    t.same([await handle.result, heard], [[1], ['ERR_RUN_WAITING']]);
  },
);

t.test(
  'a body stays while it has a wait that it has not awaited, a step at work, or a source to read',
  async (t) => {
    const calls = [];
    const body = inline('body', async (_, ctx) => {
      const early = [ctx.waitFor('x'), ctx.spawn(script, { steps: [['waitFor', 'x']] })];
      await sleep(50);
      calls.push('slept');
      await Promise.race([early[0], ctx.step('work', () => sleep(50))]);
      async function* slowly() {
        await sleep(50);
        yield 1;
      }
      await Promise.race([early[1].result, ctx.map(echo, slowly()).toArray()]);
      return 'never left';
    });
    const sup = await host(t, sqliteAt(t), { body });
    t.same([await (await sup.runs.start(body)).result, calls], ['never left', ['slept']]);
  },
);

t.test('a child that has left can be cancelled, and gets its messages again if it is not', async (t) => {
  const child = inline('child', async (_, ctx) => [await ctx.receive(), await ctx.waitFor('go')]);
  const body = inline('body', async (_, ctx) => {
    const [unwanted, late, wanted] = [1, 2, 3].map((n) => ctx.spawn(child, n));
    for (const handle of [unwanted, late, wanted]) handle.send('hello');
    await ctx.waitFor('choose');
    unwanted.cancel('not this one');
    const [timedOut] = await ctx.collect([late], { timeout: 20 });
    await ctx.waitFor('finish');
    return [(await unwanted.outcome).error.message, timedOut.status, await wanted.result];
  });
  const sup = await host(t, sqliteAt(t), { body }, { defaults: { timeout: '1m' } });
  const handle = await sup.runs.start(body);
  for (const name of ['choose', 'go', 'finish']) {
    await until(async () => (await becomes(sup, handle.id, 'waiting')).wakeAt === undefined);
    await handle.signal(name, name);
  }
  t.same(await handle.result, ['Task "child" was cancelled: not this one', 'cancelled', ['hello', 'go']]);
});

t.test('a wait that is aborted takes no signal', async (t) => {
  const body = inline('body', async (_, ctx) => {
    const abort = new AbortController();
    const first = ctx.waitFor('x', { signal: abort.signal }).catch(({ message }) => message);
    await ctx.waitFor('give up');
    abort.abort(new Error('given up'));
    return [await first, await ctx.waitFor('x')];
  });
  const sup = await host(t, sqliteAt(t), { body });
  const handle = await sup.runs.start(body);
  for (const name of ['give up', 'x']) {
    await becomes(sup, handle.id, 'waiting');
    await handle.signal(name, 1);
  }
  t.same(await handle.result, ['given up', 1]);
});

t.test('a run that polls in short sleeps does not hold up stop()', async (t) => {
  let rounds = 0;
  const poller = inline('poller', async (_, ctx) => {
    for (; ; rounds++) await ctx.sleep(30);
  });
  const at = sqliteAt(t);
  const sup = await host(t, at, { poller });
  await sup.runs.start(poller, undefined, { runId: 'r' });
  await until(() => rounds > 2);
  t.equal(sup.health().tasks.cancelled, 0, 'it stays through them');
  await sup.stop({ timeout: Infinity });
  t.equal((await (await host(t, at, {})).runs.get('r')).status, 'waiting');
});

t.test('a wait in a run that is cancelled rejects', async (t) => {
  let slept;
  const body = inline('body', (_, ctx) => (slept = ctx.sleep('1h')), { rerun: false });
  const sup = await host(t, sqliteAt(t), { body });
  const handle = await sup.runs.start(body);
  await until(() => slept !== undefined);
  await handle.cancel();
  for (const promise of [handle.result, slept])
    t.match(await failure(promise), { code: 'ERR_TASK_CANCELLED' });
});

t.test('a child that is not awaited yet still wakes the run, and a source of a map may sleep', async (t) => {
  async function* pages(ctx) {
    const page = ctx.spawn(script, { steps: [['waitFor', 'page']] });
    yield 1;
    yield* await page.result;
  }
  const body = inline('body', async (_, ctx) => {
    const later = ctx.spawn(script, {
      steps: [
        ['sleep', 30],
        ['waitFor', 'from the child'],
      ],
    });
    const outcomes = await ctx.map(echo, pages(ctx)).toArray();
    later.cancel();
    return outcomes.map(({ value }) => value);
  });
  const sup = await host(t, sqliteAt(t), { body }, { defaults: { timeout: '1m' } });
  const handle = await sup.runs.start(body);
  await until(
    async () => (await becomes(sup, handle.id, 'waiting')).waitingFor.sort().join() === 'from the child,page',
  );
  await handle.signal('page', 2);
  t.same(await handle.result, [1, 2]);
});

for (const isolation of PLACES) {
  t.test(`${isolation}: however late a host looks, a race is won by what came first`, async (t) => {
    const [at, { file }] = [sqliteAt(t), scratch(t)];
    const first = await host(t, at, tasks);
    await first.run(script, { steps: [] }, { isolation });
    const began = Date.now();
    const twoVotes = ['all', ['waitFor', 'b'], ['waitFor', 'b']];
    const races = {
      inTime: [['race', ['sleep', '2s'], ['waitFor', 'b']]],
      child: [
        [
          'race',
          ['sleep', '2s'],
          [
            'script',
            [
              ['waitFor', 'b'],
              ['effect', 'approved'],
            ],
          ],
        ],
      ],
      votes: [['race', twoVotes, ['sleep', '2s']]],
      childVotes: [
        ['catch', ['collect', [twoVotes], '2s']],
        ['waitFor', 'b'],
      ],
      deepVotes: [
        [
          'catch',
          [
            'collect',
            [
              [
                'script',
                [
                  ['waitFor', 'b'],
                  ['script', [['waitFor', 'b']]],
                ],
              ],
            ],
            '2s',
          ],
        ],
      ],
      childSleeps: [
        ['race', ['script', [['all', ['sleep', '1500ms'], ['sleep', '2200ms']]]], ['sleep', '2s']],
      ],
      patient: [['all', ['script', [twoVotes]], ['sleep', '2s']]],
      chain: [['race', ['sleep', '2s'], ['then', ['sleep', '1500ms'], ['waitFor', 'b']]]],
      stayer: [
        [
          'all',
          [
            'script',
            [
              ['waitFor', 'b'],
              ['beside', [['gate', 'never']], ['waitFor', 'b']],
            ],
          ],
          ['sleep', '2s'],
        ],
      ],
      signals: [['race', ['waitFor', 'a'], ['waitFor', 'b']]],
      late: [
        ['within', '2s', 'a'],
        ['waitFor', 'a'],
      ],
    };
    for (const [runId, steps] of Object.entries(races)) {
      await first.runs.start(script, { file, steps }, { runId, isolation, timeout: '1m' });
      await becomes(first, runId, 'waiting');
    }
    await first.stop();
    const idle = await host(t, at, {});
    const polls = ['votes', 'childVotes', 'deepVotes', 'patient', 'stayer'];
    for (const runId of ['inTime', 'child', 'chain', 'signals', ...polls])
      await idle.runs.signal(runId, 'b', 'B');
    const [wasInTime, hadASecond] = [2000, 1000].map((ms) => Date.now() < began + ms);
    const left = Date.now();
    await until(() => Date.now() > left + 2200);
    for (const runId of polls) await idle.runs.signal(runId, 'b', 'too late');
    for (const runId of ['late', 'signals']) await idle.runs.signal(runId, 'a', 'A');
    await idle.stop();

    const sup = await host(t, at, tasks);
    const resultOf = async (runId) => (await sup.runs.get(runId)).result;
    // A machine that was too slow to signal in time has nothing to say of these.
    if (wasInTime) {
      t.same(await resultOf('inTime'), [[1, 'B']]);
      t.same(await resultOf('childVotes'), ['ERR_TASK_CANCELLED', 'too late']);
      t.same(await resultOf('chain'), [[1, [undefined, 'B']]]);
    }
    if (hadASecond) t.same(await resultOf('child'), [[1, ['B', 'approved']]]);
    t.same(await resultOf('votes'), [[1, undefined]]);
    t.same(await resultOf('deepVotes'), ['ERR_TASK_CANCELLED']);
    t.same(await resultOf('childSleeps'), [[1, undefined]]);
    t.same(await resultOf('patient'), [[[['B', 'too late']], undefined]], 'one that is not ended goes on');
    t.same(await resultOf('stayer'), [[['B', 'cancelled'], undefined]], 'as does one that cannot leave');
    t.same(await resultOf('signals'), [[1, 'B']]);
    t.same(await resultOf('late'), ['none', 'A'], 'and the loser has not taken its signal');
  });
}
