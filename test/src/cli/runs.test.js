import { existsSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { defineTask } from 'overtree';
import {
  becomes,
  flagsOf,
  host,
  onBoth,
  postgres,
  scratch,
  skip,
  sqliteAt,
} from '../../fixtures/journal/support.js';
import * as tasks from '../../fixtures/journal/tasks.js';
import { cli } from '../../fixtures/monitor/support.js';

const { echo, script } = tasks;
const commandFor =
  (at) =>
  (...args) =>
    cli(['runs', ...flagsOf(at), ...args]);
const json = async (result) => JSON.parse((await result).stdout);

onBoth(t, (t, fresh) => {
  t.test('it lists, shows and steers the runs of a running supervisor', async (t) => {
    const [at, { file, lines }] = [fresh(t), scratch(t)];
    const [sup, runs] = [await host(t, at, tasks), commandFor(at)];
    const start = (runId, ...steps) => sup.runs.start(script, { file, steps }, { runId });
    await (
      await start('broken', ['effect', 'a'], ['script', [['effect', 'b', { unless: 'mended' }]]])
    ).outcome;
    const [asking, asleep] = [
      await start('asking', ['waitFor', 'ok']),
      await start('asleep', ['sleep', '1h']),
    ];
    await Promise.all([becomes(sup, 'asking', 'waiting'), becomes(sup, 'asleep', 'waiting')]);

    const { stdout } = await runs();
    t.match(stdout, /^RUN +TASK +STATUS +STARTED +DETAIL\n/);
    t.match(stdout, /^asking +script +waiting +\S+Z +for signal "ok"$/m);
    t.match(stdout, /^asleep .* until \S+Z$/m);
    t.match(stdout, /^broken +script +failed .* b failed$/m);
    t.strictSame(await json(runs('--json', '--status', 'failed')), await sup.runs.list({ status: 'failed' }));
    t.match(await runs('list', '--task', 'echo'), { code: 0, stdout: 'There are no such runs.\n' });
    t.match(await runs('--limit', '1'), { stdout: /^.*\n.*\n$/, stderr: /There are more runs/ });
    t.match(
      (await runs('show', 'broken')).stdout,
      /Error +b failed\n\ntask effect {2}ok {2}'a'\ntask script {2}error .*\n {2}task effect {2}error {2}b failed\n$/,
    );

    t.match(await runs('delete', 'asking'), { code: 1, stderr: /Cancel it first/ });
    await runs('signal', 'asking', 'ok', '{"by": "Ann"}');
    t.strictSame(await asking.result, [{ by: 'Ann' }]);
    t.match(await runs('cancel', 'asleep'), { code: 0, stdout: /was cancelled/ });
    t.match(await asleep.outcome, { status: 'cancelled' });
    writeFileSync(`${file}.mended`, '');
    await runs('retry', 'broken');
    await becomes(sup, 'broken', 'ok');
    t.strictSame(lines(), ['a', 'b', 'b']);
    await runs('delete', 'broken');
    t.equal(await sup.runs.get('broken'), undefined);
  });
});

t.test('show prints few of many children, and a failure is among them', async (t) => {
  const many = defineTask({
    name: 'many',
    async run(count, ctx) {
      await Promise.all(Array.from({ length: count }, (_, index) => ctx.step('each', () => index)));
      await ctx.step('last', () => Promise.reject(new Error('the needle')));
    },
  });
  const at = sqliteAt(t);
  await (
    await (await host(t, at, [many])).runs.start(many, 5000, { runId: 'r' })
  ).outcome;
  const { stdout } = await commandFor(at)('show', 'r');
  t.match(stdout, /\nstep last {2}error {2}the needle\n… 4901 more \(4901 ok\)\n$/);
  t.ok(stdout.split('\n').length < 115);
  const { children, omitted } = await json(commandFor(at)('show', 'r', '--json', '--limit', '2'));
  t.strictSame([children.map(({ summary }) => summary), omitted], [['0', 'the needle'], { ok: 4999 }]);
});

t.test('whatever a run holds is printed as text, and as valid JSON', async (t) => {
  const [at, { file }] = [sqliteAt(t), scratch(t)];
  const [sup, runs] = [await host(t, at, tasks), commandFor(at)];
  const text = 'a\x1b[2J\x9b\u202eb';
  const steps = [
    ['step', text],
    ['effect', text, { unless: 'never' }],
  ];
  await (
    await sup.runs.start(script, { file, steps }, { runId: 'r\u202e' })
  ).outcome;
  for (const args of [
    [],
    ['--json'],
    ['show', 'r\u202e'],
    ['show', 'r\u202e', '--json'],
    ['cancel', 'r\u202e'],
  ])
    t.match(await runs(...args), { code: 0, stdout: /^(\n|[^\p{Cc}\u202e])+$/u }, args[0]);

  const circle = {};
  circle.self = circle;
  await (
    await sup.runs.start(echo, { big: 1n, map: new Map([[1, 2]]) }, { runId: 'odd' })
  ).outcome;
  await (
    await sup.runs.start(echo, circle, { runId: 'circle' })
  ).outcome;
  t.strictSame((await json(runs('show', 'odd', '--json'))).result, { big: '1', map: [[1, 2]] });
  t.match((await json(runs('show', 'circle', '--json'))).result, /Circular/);
});

t.test('a mistake exits with 64, and what is missing with 1', async (t) => {
  const at = sqliteAt(t);
  const runs = commandFor(at);
  t.match(await cli(['runs']), { code: 64, stderr: /Missing --journal/ });
  const mistakes = [
    [['shw', 'r'], /Did you mean "show"/],
    [['show'], /Missing ID/],
    [['list', 'r'], /Unexpected argument "r"/],
    [['cancel', 'r', '--json'], /Unknown flag --json/],
    [['--status', 'faild'], /Did you mean "failed"/],
    [['--limit', '0'], /--limit must be/],
    [['signal', 'r', 'ok', 'yes'], /must be JSON/],
  ];
  for (const [args, stderr] of mistakes) t.match(await runs(...args), { code: 64, stderr }, args.join(' '));
  t.match(await runs(), { code: 1, stderr: /There is no journal/ });
  t.notOk(existsSync(at.path));
  await host(t, at, tasks);
  for (const action of ['show', 'cancel', 'retry', 'delete'])
    t.match(await runs(action, 'r'), { code: 1, stderr: /There is no run "r"/ }, action);
});

t.test('the password of a URL is never printed', { skip }, async (t) => {
  const { url } = await postgres(t);
  const secret = url.replace('postgres@', 'postgres:hunter2@');
  for (const OVERTREE_JOURNAL of [secret, `${secret}_missing`, `${url}?password=hunter2`]) {
    const { code, stderr } = await cli(['runs'], { OVERTREE_JOURNAL });
    t.equal(code, 1);
    t.notMatch(stderr, 'hunter2');
  }
});
