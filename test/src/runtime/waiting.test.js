import { defineTask } from 'overtree';
import t from 'tap';
import { script } from '../../fixtures/journal/tasks.js';
import { scratch } from '../../fixtures/journal/support.js';
import { signaller } from '../../fixtures/journal/signaller.js';
import { failure, PLACES, seen, start } from '../../support/index.js';

for (const isolation of PLACES) {
  t.test(`${isolation}: outside a run, steps, sleeps and waits for signals work too`, async (t) => {
    const sup = await start(t);
    const { file } = scratch(t);
    const steps = [
      ['step', 'one', ['sleep', 1]],
      ['catch', ['waitFor', 'late', { timeout: 1 }]],
      [
        'script',
        [
          ['waitFor', 'a'],
          ['waitFor', 'a'],
        ],
        { isolation: 'thread' },
      ],
      ['race', ['sleep', '100d'], ['waitFor', 'b']],
    ];
    const handle = sup.spawn(script, { file, steps }, { isolation });
    for (const [name, value] of [
      ['b', new Date(1)],
      ['a', 1],
      ['a', 2],
    ])
      handle.signal(name, value);
    t.same(await handle.result, [[undefined], 'ERR_WAIT_TIMEOUT', [1, 2], [1, new Date(1)]]);
    t.same(await sup.run(signaller, 'hello', { isolation }), ['hello']);
  });

  t.test(`${isolation}: a wait ends with its task's timeout, and costs no worker`, async (t) => {
    const sup = await start(t);
    for (const wait of [
      ['sleep', '1h'],
      ['waitFor', 'x'],
    ])
      t.match(await failure(sup.run(script, { steps: [wait] }, { isolation, timeout: 30, grace: '1m' })), {
        code: 'ERR_TASK_TIMEOUT',
      });
    await sup.stop({ timeout: Infinity });
  });
}

t.test('a wait that has timed out or been aborted leaves the signal for the next', async (t) => {
  const sup = await start(t);
  const run = async (_, ctx) => {
    const abort = new AbortController();
    const waits = [
      ctx.waitFor('x', { timeout: 0 }),
      ctx.waitFor('x', { signal: abort.signal }),
      ctx.sleep('1h', { signal: abort.signal }),
    ];
    abort.abort('enough');
    const reasons = await Promise.all(waits.map(failure));
    ctx.emit('ready');
    return [...reasons.map((reason) => reason.code ?? reason), await ctx.waitFor('x')];
  };
  const handle = sup.spawn(defineTask({ name: 'waiter', run }));
  await seen(handle, 'ready');
  handle.signal('x', 1);
  t.same(await handle.result, ['ERR_WAIT_TIMEOUT', 'enough', 'enough', 1]);
});

t.test('mistakes, and waits that no signal could reach, are refused', async (t) => {
  const sup = await start(t);
  for (const [run, message, options] of [
    [(ctx) => ctx.sleep('a while'), /"duration" must be milliseconds/],
    [(ctx) => ctx.waitFor(''), /"name"/],
    [(ctx) => ctx.waitFor('x', { timeOut: 1 }), /Did you mean "timeout"/],
    [(ctx) => ctx.step('x', 5), /"work" must be a function/],
    [(ctx) => ctx.waitFor('x'), /shared through "dedupe"/, { dedupe: () => 'all' }],
  ])
    t.match(await failure(sup.run(defineTask({ name: 'wrong', run: (_, ctx) => run(ctx), ...options }))), {
      message,
    });

  const handle = sup.spawn(script, { steps: [['sleep', '1h']] });
  handle.signal('x', Buffer.alloc(60 * 2 ** 20));
  t.throws(() => handle.signal('x', Buffer.alloc(5 * 2 ** 20)), { code: 'ERR_QUEUE_FULL' });
  handle.cancel();
});
