import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineTask, importTask } from 'overtree';
import t from 'tap';
import { failureDetails } from '#dist/src/extension.js';
import * as stuck from '../../../fixtures/stuck.js';
import { exit } from '../../../fixtures/tasks.js';
import { failure, next, on, start, tempDir, until } from '../../../support/index.js';
import { heard, lineOf } from '../../../support/stacks.js';

const fail = (sup, message, options) => sup.spawn(stuck.fails, { message, doc: message }, options).outcome;
const counts = (sup) => sup.health().failureGroups.map(({ messages, count }) => [messages[0], count]);
/** A word with no digit in it. */
const word = (n) => [...String(n)].map((digit) => 'abcdefghij'[digit]).join('');

t.test('a noisy cause does not push out a rare one, and each has a true count', async (t) => {
  const sup = await start(t);
  const began = Date.now();
  await fail(sup, 'The disk is full.');
  await fail(sup, 'HTTP 404');
  await fail(sup, 'HTTP 503');
  for (let row = 1; row <= 60; row++) await fail(sup, `Row ${row} of ${crypto.randomUUID()} is bad.`);
  const [noisy, ...rare] = sup.health().failureGroups;
  t.match(noisy, {
    kind: 'task',
    name: 'fails',
    status: 'error',
    count: 60,
    messages: [/^Row 60 /],
    varied: false,
  });
  t.ok(began <= noisy.firstAt && noisy.firstAt <= noisy.lastAt && noisy.lastAt <= Date.now());
  t.strictSame(counts(sup).slice(1), [
    ['HTTP 503', 1],
    ['HTTP 404', 1],
    ['The disk is full.', 1],
  ]);

  await fail(sup, 'The disk is full.');
  t.match(sup.health().failureGroups[0], { key: rare[2].key, count: 2, firstAt: rare[2].firstAt });
});

t.test('the same message from two lines is two causes, and a storm is counted whole', async (t) => {
  const sup = await start(t);
  const twice = defineTask({
    name: 'twice',
    run(first) {
      if (first) throw new Error('no');
      throw new Error('no');
    },
  });
  await sup.map(twice, [true, false, true]).toArray();
  t.strictSame(counts(sup), [
    ['no', 2],
    ['no', 1],
  ]);
  await sup.map(twice, Array(2000).fill(true)).toArray();
  t.strictSame(counts(sup), [
    ['no', 2002],
    ['no', 1],
  ]);
});

t.test('the endless messages of one line come to share a group', async (t) => {
  const sup = await start(t);
  for (let n = 0; n < 100; n++) await fail(sup, `User ${word(n)} is unknown.`);
  const groups = sup.health().failureGroups;
  t.strictSame(
    groups.map(({ count, varied }) => [count, varied]),
    [[90, true], ...Array(10).fill([1, false])],
  );
});

t.test('past 500 groups, the task that has the most loses its stalest', async (t) => {
  const sup = await start(t);
  await fail(sup, 'rare');
  const coded = defineTask({
    name: 'coded',
    run: (code) => Promise.reject(Object.assign(new Error('no'), { code })),
  });
  await sup
    .map(
      coded,
      Array.from({ length: 600 }, (_, n) => `E${n}`),
    )
    .toArray();
  const groups = sup.health().failureGroups;
  t.strictSame(
    [groups.length, groups[0].code, groups.at(-2).code, groups.at(-1).name],
    [500, 'E599', 'E101', 'fails'],
  );
});

t.test('nor do 600 children that crash together push out a task', async (t) => {
  const children = Array.from({ length: 600 }, (_, n) => ({
    id: `user-${n}`,
    restart: 'temporary',
    start: ({ exit }) => void exits.push(exit),
  }));
  const exits = [];
  const sup = await start(t, { children });
  await fail(sup, 'rare');
  for (const exit of exits) exit(new Error('gone'));
  await until(() => sup.health().tree.length === 0);
  const groups = sup.health().failureGroups;
  t.strictSame([groups.length, groups.at(-1).name], [500, 'fails']);
});

t.test('an attempt that was retried keeps its cause, though its call succeeded', async (t) => {
  const sup = await start(t, on('thread'));
  const retry = { attempts: 3, backoff: { initial: 1 } };
  const once = defineTask({
    name: 'once',
    isolation: 'inline',
    retry,
    run: (_, { attempt }) =>
      attempt === 3 || Promise.reject(new Error('reset', { cause: new Error('by peer') })),
  });
  await sup.run(once);
  t.match(sup.health().failureGroups, [
    { name: 'once', count: 2, retried: 2, messages: ['reset', 'by peer'] },
  ]);
  t.strictSame(sup.health().failures, []);

  await fail(sup, 'always', { retry });
  t.match(sup.health().failureGroups[0], { count: 3, retried: 2, worker: 'thread-1', pool: 'thread' });
});

t.test('a worker has one name, in errors, outcomes, events and health', async (t) => {
  const sup = await start(t, { pools: { other: { isolation: 'thread' } } });
  await sup.run(stuck.quick, undefined, { isolation: 'thread' });
  const exited = next(sup, 'worker.exit');
  const outcome = await sup.spawn(exit, 3, { pool: 'other' }).outcome;
  const seat = { worker: 'other-1', pool: 'other' };
  t.match(outcome, { ...seat, error: { ...seat, message: /crashed: worker other-1 exited with code 3/ } });
  t.match(await exited, {
    worker: { id: 'other-1' },
    execution: { id: outcome.id },
    error: { message: /^Worker other-1 exited/ },
  });
  t.match(sup.health(), { failures: [seat], failureGroups: [seat] });
});

t.test('health has no stacks and no describe data, not even inside another message', async (t) => {
  const sup = await start(t, { intensity: Infinity, children: [{ id: 'a', actor: stuck.threadActor }] });
  const error = await heard(() =>
    failure(sup.run(stuck.spins, { doc: 'secret' }, { timeout: 50, grace: 50 })),
  );
  await sup.spawn(stuck.fails, { message: `Rendering failed: ${error.message}` }).outcome;
  await heard(() => failure(sup.actor('a').spin()));
  await fail(sup, 'thrown', { isolation: 'thread' });
  t.notMatch(JSON.stringify(sup.health()), /stuck\.js|secret|, in:/);

  const details = failureDetails(sup);
  t.match(
    details.find(({ name, activity }) => name === 'spins' && activity === 'computing'),
    { stack: lineOf('spins'), about: 'secret' },
  );
  t.match(
    details.find(({ kind }) => kind === 'child'),
    { name: 'a', worker: 'child:a-1', stack: lineOf('spins') },
  );
  t.match(details[0].stack.split('\n'), [lineOf('fails')]);
});

t.test(
  'a timeout that is wrapped or thrown inside another value leaves no stack in health either',
  async (t) => {
    const sup = await start(t);
    const error = await heard(() =>
      failure(sup.run(stuck.spins, { doc: 'secret' }, { timeout: 50, grace: 50 })),
    );
    const throws = defineTask({ name: 'throws', run: (thrown) => Promise.reject(thrown) });
    for (const thrown of [
      { status: 504, error },
      [error],
      new Error(`Failed:\n${error.stack.replace(/^/gm, '  ')}`),
    ])
      await sup.spawn(throws, thrown).outcome;
    await fail(sup, `It failed (${error.message}) for order seven.`);
    t.notMatch(JSON.stringify(sup.health().failureGroups), /stuck\.js|secret/);
    const [wrapped] = failureDetails(sup);
    t.match(wrapped.messages, [/It was computing\.\) for order seven\.$/]);
    t.match(wrapped.stack.split('\n')[0], lineOf('fails'));
  },
);

t.test('a pool that cannot start or load says why, with no code in its reasons', async (t) => {
  const file = join(tempDir(t), 'broken.cjs');
  writeFileSync(file, "if (process.pid) throw new TypeError('No config: ' + new Error('gone').stack);");
  const sup = await start(t, {
    pools: { preloaded: { isolation: 'process', execArgv: ['--require', file] } },
  });
  const loading = await until(async () => {
    await sup.spawn(importTask(file, { isolation: 'thread' })).outcome;
    const { reasons } = sup.health();
    return reasons.length > 0 && reasons;
  });
  await sup.spawn(stuck.quick, undefined, { pool: 'preloaded' }).outcome;
  t.match(loading, [/does not load in pool "thread": No config: Error: gone$/]);
  t.match(sup.health().reasons.at(-1), /exited with code 1\. TypeError: No config: Error: gone$/);
});

t.test('a child remembers its last crash, through its own restart and that of its supervisor', async (t) => {
  let crash;
  const db = { id: 'db', start: (ctx) => void (crash = ctx.exit) };
  const others = Array.from({ length: 30 }, (_, n) => ({ id: `user-${n}`, start() {} }));
  const sup = await start(t, {
    children: [{ id: 'store', strategy: 'rest_for_one', intensity: 2, children: [db, ...others] }],
  });
  const dbHealth = () => sup.health().tree[0].children[0];
  t.notOk('lastCrash' in dbHealth());

  for (const count of [1, 2, 3]) {
    t.strictSame(sup.health().warnings, []);
    const back = next(sup, 'child.start', ({ path }) => path === (count < 3 ? 'store/user-29' : 'store'));
    crash(new Error('Connection lost.', { cause: new Error('reset by peer') }));
    await back;
    t.match(dbHealth(), {
      state: 'running',
      lastCrash: { count, at: Number, messages: ['Connection lost.', 'reset by peer'] },
    });
  }
  const { status, warnings, failureGroups, tree } = sup.health();
  t.strictSame(
    [status, warnings],
    ['ok', ['Child "store/db" keeps restarting: it has crashed 3 times in a row.']],
  );
  t.strictSame(
    failureGroups.map(({ kind, name, count }) => [kind, name, count]),
    [
      ['child', 'store', 1],
      ['child', 'store/db', 3],
    ],
  );
  t.equal(
    tree[0].children.filter(({ lastCrash }) => lastCrash).length,
    1,
    'those that were only stopped have none',
  );
});

t.test("an error of an actor's method is grouped like a task's", async (t) => {
  const sup = await start(t, { children: [{ id: 'a', actor: stuck.slowActor }] });
  await t.rejects(sup.actor('a').fail(), { message: 'no such account' });
  t.match(sup.health().failureGroups, [
    { name: 'slowActor.fail', worker: 'child:a-1', messages: ['no such account'] },
  ]);
});
