// The queries of the Grafana dashboard and the alert rules, against what a monitor really serves.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { journalAt, sqliteAt } from '../../fixtures/journal/support.js';
import { ALERTS, GRAFANA, PASSED, promtool, scrape, skip } from '../../fixtures/monitor/prometheus.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import { inline, monitored, service } from '../../fixtures/monitor/support.js';
import { tempDir } from '../../support/index.js';

/** The labels that Prometheus adds to every series. */
const TARGET = { job: 'shop', instance: 'a' };

const dashboard = JSON.parse(readFileSync(GRAFANA, 'utf8'));
const variables = dashboard.templating.list;
const panelQueries = dashboard.panels.flatMap(({ title, targets = [] }) =>
  targets.map(({ expr, legendFormat = '' }) => ({ title, expr, shown: legendFormat.match(/(?<=\{\{)\w+/g) })),
);
const variableQueries = variables
  .filter(({ type }) => type === 'query')
  .map(({ name, query }) => {
    const [, expr, label] = /^label_values\((.*), (\w+)\)$/.exec(query);
    return { title: `$${name}`, expr, shown: [label] };
  });
const alertQueries = parse(readFileSync(ALERTS, 'utf8')).groups.flatMap(({ rules }) =>
  rules.map(({ alert, expr }) => ({ title: alert, expr })),
);

/** As Grafana sends it when "All" is chosen everywhere. A variable that the dashboard lacks throws. */
const expand = (expr) =>
  expr.replace(/\$(\w+)/g, (_, name) =>
    name === '__rate_interval' ? '5m' : variables.find((variable) => variable.name === name).allValue,
  );

const { sup, url } = await monitored(t, {
  pools: { far: remotePool },
  children: [service('db')],
  journal: journalAt(sqliteAt(t)),
});
const touchy = inline('touchy', () => Promise.reject(new Error('no')), {
  breaker: { failures: 1, period: '1h', cooldown: '1h' },
});
while ((await sup.spawn(touchy).outcome).status !== 'rejected');
const samples = (await scrape(url)).map((sample) => ({ ...sample, labels: { ...TARGET, ...sample.labels } }));

t.test('every metric, label and value that a query names is in a scrape', async (t) => {
  for (const { title, expr } of [...panelQueries, ...variableQueries, ...alertQueries]) {
    const selectors = [...expand(expr).matchAll(/\b(overtree_\w+)(?:\{(.*?)\})?/g)];
    const grouped = [...expr.matchAll(/\b(?:by|on|without|ignoring) \((.*?)\)/g)].flatMap(([, labels]) =>
      labels.split(', '),
    );
    const missing = selectors.flatMap(([, name, matchers = '']) => {
      const found = samples.filter((sample) => sample.name === name).map(({ labels }) => labels);
      if (found.length === 0) return [name];
      const values = [...matchers.matchAll(/(\w+)(?:=~?|!=|!~)"(.*?)"/g)].flatMap(([, label, choices]) =>
        choices.split('|').map((value) => [label, value]),
      );
      return [...values, ...grouped.map((label) => [label, '.*'])]
        .filter(([label, value]) => !found.some((has) => label in has && [has[label], '.*'].includes(value)))
        .map(([label, value]) => `${name}{${label}="${value}"}`);
    });
    t.ok(selectors.length > 0, title);
    t.strictSame(missing, [], title);
  }
});

t.test("each of the dashboard's queries gives series, with the labels that it shows", { skip }, async (t) => {
  // Every series of the scrape, as if it kept rising.
  const input_series = samples.map(({ name, labels, value }) => ({
    series: `${name}{${Object.entries(labels).map(([label, text]) => `${label}="${text}"`)}}`,
    values: `0+${value + 1}x10`,
  }));
  const promql_expr_test = [...panelQueries, ...variableQueries].map(({ expr, shown }) => {
    const labelled = (shown ?? []).reduce(
      (inner, label) => `label_replace(${inner}, "with_${label}", "yes", "${label}", ".+")`,
      expand(expr),
    );
    const marks = (shown ?? []).map((label) => `with_${label}`);
    return {
      expr: `group by (${marks}) (${labelled})`,
      eval_time: '10m',
      exp_samples: [{ labels: `{${marks.map((mark) => `${mark}="yes"`)}}`, value: 1 }],
    };
  });
  const file = join(tempDir(t), 'queries.yml');
  writeFileSync(file, JSON.stringify({ tests: [{ interval: '1m', input_series, promql_expr_test }] }));
  t.has(await promtool(['test', 'rules', file]), PASSED);
});

t.test('hosts that share a journal are counted once, and services add up', { skip }, async (t) => {
  const hosts = [
    ['shop', 'a'],
    ['shop', 'b'],
    ['mail', 'c'],
  ];
  const input_series = hosts.flatMap(([job, instance]) =>
    ['waiting', 'failed'].map((status) => ({
      series: `overtree_runs{job="${job}",instance="${instance}",supervisor="api",status="${status}"}`,
      values: job === 'shop' ? '7' : '1',
    })),
  );
  const promql_expr_test = Object.entries({ 'Unfinished runs': 'waiting', 'Finished runs': 'failed' }).map(
    ([panel, status]) => ({
      expr: expand(panelQueries.find(({ title }) => title === panel).expr),
      eval_time: '0m',
      exp_samples: [{ labels: `{status="${status}"}`, value: 8 }],
    }),
  );
  const file = join(tempDir(t), 'runs.yml');
  writeFileSync(file, JSON.stringify({ tests: [{ interval: '1m', input_series, promql_expr_test }] }));
  t.has(await promtool(['test', 'rules', file]), PASSED);
});

t.test("the dashboard's panels have their own ids and places, and use the chosen data source", async (t) => {
  const { panels } = dashboard;
  t.equal(new Set(panels.map(({ id }) => id)).size, panels.length);
  const cells = panels.flatMap(({ gridPos: { x, y, w, h } }) =>
    Array.from({ length: w * h }, (_, cell) => 24 * (y + Math.floor(cell / w)) + x + (cell % w)),
  );
  t.strictSame(
    cells.sort((a, b) => a - b),
    [...cells.keys()],
    'they fill the grid',
  );
  const sources = [...panels, ...variables].filter(({ type }) => !['row', 'datasource'].includes(type));
  t.strictSame(new Set(sources.map(({ datasource }) => datasource.uid)), new Set(['${datasource}']));
});
