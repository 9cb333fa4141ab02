import { defineTask, importTask } from 'overtree';
import { serveMonitor } from 'overtree/monitor';
import t from 'tap';
import { codesOf, manual } from '../../fixtures/keys/support.js';
import { memoryLogger, start } from '../../support/index.js';

const BAD = {
  key: { key: 'tenant' },
  dedupe: { dedupe: true },
  sticky: { sticky: 'yes' },
  limit: { limit: 3 },
  'limit.concurrency': { limit: { concurrency: 0 } },
  'limit.maxQueue': { limit: { maxQueue: 1 } },
  'limit.rate.limit': { limit: { rate: { limit: 0.5, period: '1s' } } },
  'limit.rate.period': { limit: { rate: { limit: 1, period: 0 } } },
  'perKey.concurrency': { perKey: { concurrency: 1.5 } },
  'perKey.maxQueue': { perKey: { maxQueue: 0 } },
  'perKey.breaker': { perKey: { breaker: { failures: 1 } } },
};
const BAD_RATES = [10, '0/s', '1.5/s', '10/d', '10', '-1/s', { limit: 1 }, { limit: 1, period: Infinity }];

t.test('a bad option is refused by name where the task is defined', async (t) => {
  const cases = [...Object.entries(BAD), ...BAD_RATES.map((rate) => ['perKey.rate', { perKey: { rate } }])];
  for (const [name, options] of cases) {
    const expected = { code: 'ERR_INVALID_OPTION', message: `"${name}"` };
    t.throws(() => defineTask({ name: 'bad', run() {}, ...options }), expected);
    t.throws(() => importTask(import.meta.url, options), expected);
  }
});

t.test('a bad key is refused, and a key function that throws fails its call', async (t) => {
  const sup = await start(t);
  const keys = [null, NaN, Infinity, {}, 1n, 'x'.repeat(1025)];
  for (const option of ['key', 'dedupe']) {
    const task = defineTask({ name: option, [option]: ({ key }) => key, run() {} });
    const outcomes = await sup.collect([...keys, 'x'.repeat(1024), 0].map((key) => sup.spawn(task, { key })));
    t.strictSame(codesOf(outcomes), [...keys.map(() => 'ERR_INVALID_INPUT'), 'ok', 'ok']);
    t.match(outcomes[0], { status: 'rejected', error: { message: `The "${option}" function` } });
    t.match(await sup.spawn(task).outcome, { status: 'error', attempts: 0, error: TypeError });
    t.throws(() => sup.spawn(task, {}, { key: {} }), { code: 'ERR_INVALID_OPTION', message: '"key"' });
  }
});

t.test('a key is in no message, health report or metric', async (t) => {
  const logger = memoryLogger();
  const sup = await start(t, { logger });
  const monitor = await serveMonitor(sup, { port: 0 });
  t.teardown(() => monitor.close());
  const breaker = { failures: 1, period: '1h', cooldown: '1h' };
  const { task, end } = manual({ key: () => 's3cret', perKey: { concurrency: 1, maxQueue: 1, breaker } });
  const calls = ['a', 'b', 'c'].map((id) => sup.spawn(task, id));
  await end('a', new Error('down'));
  calls.push(sup.spawn(task, 'd'));
  const bad = defineTask({ name: 'long', key: () => 's3cret'.repeat(200), run() {} });
  const boxed = defineTask({ name: 'boxed', key: () => ({ id: 's3cret' }), run() {} });
  const outcomes = await sup.collect([calls[2], calls[3], sup.spawn(bad), sup.spawn(boxed)]);
  t.strictSame(codesOf(outcomes).slice(0, 2), ['ERR_QUEUE_FULL', 'ERR_CIRCUIT_OPEN']);
  const metrics = await (await fetch(`${monitor.url}/metrics`)).text();
  t.match(metrics, task.name);
  const messages = [...outcomes.map(({ error }) => error), ...logger.lines].map(({ message }) => message);
  t.notOk(JSON.stringify([messages, sup.health(), metrics]).includes('s3cret'));
  t.throws(() => sup.spawn(task, 'e', { key: 's3cret'.repeat(200) }), {
    message: /got a string of 1200 characters\.$/,
  });
  await end('b');
});
