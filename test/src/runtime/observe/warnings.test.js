import { defineTask } from 'overtree';
import t from 'tap';
import { restartWarnings, Trend } from '#dist/src/runtime/observe/warnings.js';
import * as stuck from '../../../fixtures/stuck.js';
import { on, seen, start, until } from '../../../support/index.js';

const MINUTE = 60_000;

t.test('a task whose recent calls mostly fail is warned of, until they mostly succeed', async (t) => {
  const sup = await start(t);
  const task = defineTask({ name: 'sync', run: (ok) => ok || Promise.reject(new Error('down')) });
  const after = async (times, ok) => (
    await sup.map(task, Array(times).fill(ok)).toArray(),
    sup.health().warnings
  );
  t.strictSame(await after(2, false), []);
  t.strictSame(await after(1, false), ['Task "sync" has failed 3 of its last 3 calls.']);
  t.strictSame(await after(100, true), []);
  t.strictSame(await after(10, false), []);
  t.strictSame(await after(1, false), ['Task "sync" has failed 11 of its last 20 calls.']);
  t.equal(sup.health().status, 'ok');
});

t.test('calls that are turned away are warned of, and cancels are not', async (t) => {
  const sup = await start(t, on('thread', { maxQueue: 5 }));
  const handles = Array.from({ length: 7 }, () => sup.spawn(stuck.waits));
  await seen(handles[0], 'task.start');
  for (const handle of handles) handle.cancel();
  t.strictSame(sup.health().warnings, [
    'Calls of task "waits" are being shed, for lack of room or time: 1 so far.',
  ]);
});

t.test('a queue that keeps growing is warned of, until it has gone', async (t) => {
  const sup = await start(t, on('thread'));
  const controller = new AbortController();
  await until(() => {
    sup.spawn(stuck.waits, undefined, { signal: controller.signal });
    return sup.health().warnings.length > 0;
  });
  t.match(sup.health().warnings, [/^The queue of task "waits" keeps growing: \d+ calls are waiting\.$/]);
  controller.abort();
  await until(() => sup.health().tasks.queued === 0);
  t.strictSame(sup.health().warnings, []);
});

t.test('a long queue that is steady, or one burst, is no warning', async (t) => {
  for (const lengths of [
    [500, 510, 490, 505, 495],
    [0, 9000, 8000, 7000, 6000],
  ]) {
    const trend = new Trend();
    lengths.forEach((queued, second) => trend.submitted(queued, 1000 * second));
    t.strictSame(trend.warnings('a', lengths.at(-1), 4000), []);
  }
});

t.test('warnings lapse', async (t) => {
  const trend = new Trend();
  for (let call = 0; call < 3; call++) trend.failed(true, 0);
  t.strictSame(
    [0, MINUTE, 5 * MINUTE].map((at) => trend.warnings('a', 0, at).length),
    [2, 1, 0],
  );

  const child = { path: 'db', state: 'running', lastCrash: { at: 0, inARow: 3 } };
  t.strictSame(
    [0, 6 * MINUTE].map((date) => restartWarnings([child], date).length),
    [1, 0],
  );
  t.strictSame(restartWarnings([{ ...child, state: 'stopped' }], 0), []);
});

t.test('a task that is seldom called, and fails each time, is warned of after each failure', async (t) => {
  const trend = new Trend();
  for (const hour of [0, 1, 2]) trend.failed(false, hour * 60 * MINUTE);
  t.strictSame(trend.warnings('a', 0, 121 * MINUTE), ['Task "a" has failed 3 of its last 3 calls.']);
});
