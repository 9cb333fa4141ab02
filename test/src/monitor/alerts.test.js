import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { ALERTS, PASSED, promtool, skip } from '../../fixtures/monitor/prometheus.js';
import { tempDir } from '../../support/index.js';

const rules = parse(readFileSync(ALERTS, 'utf8')).groups.flatMap((group) => group.rules);
const TARGET = { job: 'shop', instance: 'a' };
const INSTANCE = { ...TARGET, supervisor: 'api' };
const SERVICE = { job: 'shop', supervisor: 'api' };
const TASK = { ...SERVICE, task: 'render' };
const POOL = { ...INSTANCE, pool: 'thread', isolation: 'thread' };

const named = (name, labels) =>
  `${name}{${Object.entries(labels).map(([label, value]) => `${label}="${value}"`)}}`;
/** `values` has a sample for each minute, in promtool's notation: `0+2x30` rises from 0 by 2, thirty times. */
const series = (name, labels, values) => ({
  series: named(`overtree_${name}`, { ...INSTANCE, ...labels }),
  values,
});
const up = (values) => ({ series: named('up', TARGET), values });
const status = (status, values) => series('status', { status }, values);
const calls = (status, values, instance = 'a') =>
  series('tasks_total', { ...TASK, status, instance }, values);
const waits = (instance, perMinute) =>
  Object.entries(perMinute).map(([le, step]) =>
    series('task_wait_duration_seconds_bucket', { ...TASK, instance, le }, `0+${step}x30`),
  );
const LONG_WAITS = { 1: 0, 2.5: 0, 10: 10, '+Inf': 10 };
const ofTask = (name, values) => series(name, { task: 'render' }, values);
/** A counter that rises by `step` for eight minutes, until minute 27. */
const spell = (step) => `0x18 0+${step}x8 ${8 * step}x2`;
const breaker = (state, values) => series('breakers', { task: 'render', state }, values);
const runs = (status, values, instance = 'a') => series('runs', { status, instance }, values);

/** For each alert: its labels, the series that have it firing at minute 30, and those that do not. */
const CASES = {
  OvertreeUnreachable: {
    labels: TARGET,
    fires: [up('1x5 0x25'), series('uptime_seconds', {}, '0+60x5 stale')],
    quiet: {
      'a target of another kind': [up('0x30')],
      'one missed scrape': [up('1x29 0'), series('uptime_seconds', {}, '0+60x29 stale')],
    },
  },
  OvertreeDown: {
    labels: { ...INSTANCE, status: 'down' },
    fires: [status('down', '0x20 1x10')],
    quiet: { 'a drain': [status('down', '0x27 1x3')], 'all is well': [status('ok', '1x30')] },
  },
  OvertreeDegraded: {
    labels: { ...INSTANCE, status: 'degraded' },
    fires: [status('degraded', '0x15 1x15')],
    quiet: { 'a short spell': [status('degraded', '0x25 1x5')] },
  },
  OvertreeWarnings: {
    labels: INSTANCE,
    fires: [series('warnings', {}, '1x20 2x10')],
    quiet: { 'a short spell': [series('warnings', {}, '0x20 1x10')] },
  },
  OvertreeTaskFailing: {
    labels: TASK,
    fires: [
      calls('ok', '0+88x30'),
      calls('error', '0+2x30'),
      calls('timeout', '0+2x30'),
      calls('crashed', '0+2x30', 'b'),
      calls('cancelled', '0+1000x30'),
    ],
    quiet: {
      'a small share over all instances': [calls('error', '0+2x30'), calls('ok', '0+98x30', 'b')],
      'the odd failure of a quiet task': [calls('error', '0+0.25x30')],
      'eight minutes that are over': [calls('error', spell(50)), calls('ok', '0+10x30')],
      'cancelled calls': [calls('ok', '0+1x30'), calls('cancelled', '0+100x30')],
    },
  },
  OvertreeCallsRejected: {
    labels: TASK,
    fires: [calls('rejected', '0+1x30')],
    quiet: {
      'one burst': [calls('rejected', '0x26 500x4')],
      'eight minutes that are over': [calls('rejected', spell(50))],
    },
  },
  OvertreeTaskWaitingLong: {
    labels: TASK,
    fires: waits('a', LONG_WAITS),
    quiet: {
      'a small share over all instances': [
        ...waits('a', LONG_WAITS),
        ...waits('b', { 1: 990, 2.5: 990, 10: 990, '+Inf': 990 }),
      ],
      'eight minutes that are over': Object.entries(LONG_WAITS).map(([le, step]) =>
        series('task_wait_duration_seconds_bucket', { ...TASK, le }, spell(step)),
      ),
      'no calls': waits('a', { 1: 0, '+Inf': 0 }),
    },
  },
  OvertreeTaskStalled: {
    labels: { ...INSTANCE, task: 'render' },
    // One call hangs, and those behind it reach their deadlines.
    fires: [
      ofTask('tasks_queued', '0x21 50x8'),
      ofTask('tasks_running', '0x21 1x8'),
      ofTask('task_run_duration_seconds_count', '7x30'),
      ofTask('task_wait_duration_seconds_count', '0+1x30'),
      calls('ok', '7x30'),
      calls('timeout', '0+0.1x30'),
    ],
    quiet: {
      'a queue that moves': [
        ofTask('tasks_queued', '50x30'),
        ofTask('task_run_duration_seconds_count', '0+1x30'),
      ],
      'long calls that start': [ofTask('tasks_queued', '50x30'), ofTask('tasks_running', '0+1x30')],
      'a task with no histogram': [ofTask('tasks_queued', '50x30'), calls('ok', '0+1x30')],
      'a short wait after a quiet time': [ofTask('tasks_queued', '0x26 50x3')],
      'a stall that has just ended': [
        ofTask('tasks_queued', '50x30'),
        ofTask('task_run_duration_seconds_count', '7x29 8'),
      ],
    },
  },
  OvertreeQueueGrowing: {
    labels: POOL,
    fires: [series('pool_queued', POOL, '0+20x30')],
    quiet: {
      'a batch that drains': [series('pool_queued', POOL, '9000-100x30')],
      'eight minutes that are over': [series('pool_queued', POOL, spell(500))],
      'a short queue': [series('pool_queued', POOL, '0+1x30')],
    },
  },
  OvertreeWorkersRestarting: {
    labels: POOL,
    fires: [series('pool_restarts_total', POOL, '0+1x30')],
    quiet: { 'many long ago, and one now': [series('pool_restarts_total', POOL, '900x27 901x3')] },
  },
  OvertreeChildRestarting: {
    labels: { ...INSTANCE, child: 'db' },
    fires: [series('child_restarts_total', { child: 'db' }, '0+1x30')],
    quiet: { 'a new process': [series('child_restarts_total', { child: 'db' }, '900x25 0x5')] },
  },
  OvertreeWorkerStuck: {
    labels: { ...POOL, state: 'stuck' },
    fires: [series('pool_workers', { ...POOL, state: 'stuck' }, '0x20 1x10')],
    quiet: {
      'a short call': [series('pool_workers', { ...POOL, state: 'stuck' }, '0x28 1x2')],
      'busy workers': [series('pool_workers', { ...POOL, state: 'busy' }, '4x30')],
    },
  },
  OvertreeBreakerOpen: {
    labels: { ...INSTANCE, task: 'render', state: 'open' },
    fires: [breaker('open', '1x27 stale 1x2'), breaker('half-open', '_x28 1 stale')],
    quiet: {
      'one that closed within five minutes': [breaker('open', '_x25 1x4 stale')],
      'one that has closed': [breaker('open', '1x20 stale')],
      'one that waits for a call to try': [breaker('half-open', '1x30')],
    },
  },
  OvertreeRunsFailed: {
    labels: SERVICE,
    // Two hosts of one journal give one alert, and a third with a journal of its own does not hide it.
    fires: [runs('failed', '4x25 5x4'), runs('failed', '4x25 5x4', 'b'), runs('failed', '90x30', 'c')],
    quiet: {
      'a failure of twenty minutes ago': [runs('failed', '4x9 5x20')],
      'failures that expire or are retried': [runs('failed', '40-1x30')],
      'a host that starts beside old failures': [runs('failed', '_x25 40x5')],
      'runs that are cancelled': [runs('cancelled', '0+1x30')],
    },
  },
  OvertreeRunsQueued: {
    labels: SERVICE,
    fires: [runs('queued', '0x10 1x19'), runs('queued', '0x10 1x19', 'b')],
    quiet: {
      'a batch that drains': [runs('queued', '9000-100x30')],
      'eight minutes of queueing': [runs('queued', '0x21 5x8')],
      'an empty queue': [runs('queued', '0x30')],
      'runs that wait for a signal': [runs('waiting', '0+10x30')],
    },
  },
};

t.test('promtool accepts the alert rules', { skip }, async (t) => {
  t.has(await promtool(['check', 'rules', '--lint-fatal', ALERTS]), PASSED);
});

t.test('each alert has cases, and its words use only labels that it has', async (t) => {
  t.strictSame(
    rules.map(({ alert }) => alert),
    Object.keys(CASES),
  );
  for (const { alert, annotations } of rules) {
    const used = `${annotations.summary} ${annotations.description}`.match(/(?<=\$labels\.)\w+/g);
    t.strictSame(
      used.filter((label) => !(label in CASES[alert].labels)),
      [],
      alert,
    );
  }
});

t.test('each alert fires on its trouble, and none on what only resembles it', { skip }, async (t) => {
  const scene = (name, input_series, exp_samples) => ({
    name,
    interval: '1m',
    input_series,
    promql_expr_test: [{ expr: 'ALERTS{alertstate="firing"}', eval_time: '30m', exp_samples }],
  });
  for (const { alert, labels: own } of rules) {
    const { labels, fires, quiet } = CASES[alert];
    const firing = named('ALERTS', { alertname: alert, alertstate: 'firing', ...labels, ...own });
    const tests = [
      scene('fires', fires, [{ labels: firing, value: 1 }]),
      ...Object.entries(quiet).map(([name, input]) => scene(name, input, [])),
    ];
    const file = join(tempDir(t), 'cases.yml');
    writeFileSync(file, JSON.stringify({ rule_files: [ALERTS], evaluation_interval: '1m', tests }));
    t.has(await promtool(['test', 'rules', file]), PASSED, alert);
  }
});

t.test(
  'five restarts are not over five, though `increase` extrapolates between scrapes',
  { skip },
  async (t) => {
    const tests = [5, 6].map((restarts) => ({
      interval: '35s',
      input_series: [
        series('pool_restarts_total', POOL, `0x20 ${restarts}x20`),
        series('child_restarts_total', { child: 'db' }, `0x20 ${restarts}x20`),
      ],
      promql_expr_test: [
        {
          expr: 'count(ALERTS)',
          eval_time: '15m',
          exp_samples: restarts > 5 ? [{ labels: '{}', value: 2 }] : [],
        },
      ],
    }));
    const file = join(tempDir(t), 'cases.yml');
    writeFileSync(file, JSON.stringify({ rule_files: [ALERTS], tests }));
    t.has(await promtool(['test', 'rules', file]), PASSED);
  },
);
