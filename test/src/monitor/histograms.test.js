import t from 'tap';
import { histogramsOf } from '#dist/src/extension.js';
import { nap } from '../../fixtures/tasks.js';
import { scrape } from '../../fixtures/monitor/prometheus.js';
import { inline, monitored } from '../../fixtures/monitor/support.js';

const partOf = (samples, kind, part) =>
  samples.filter(({ name }) => name === `overtree_task_${kind}_duration_seconds_${part}`);

t.test("the buckets are the supervisor's, cumulative and in seconds", async (t) => {
  const { sup, url } = await monitored(t, { name: 'shop', pools: { thread: { size: 1 } } });
  await Promise.all([0, 0, 30, 120].map((ms) => sup.run(nap, ms, { isolation: 'thread' })));
  const samples = await scrape(url);
  const { bounds, byName } = histogramsOf(sup);
  for (const kind of ['wait', 'run']) {
    const { counts, sumMs } = byName.get('nap')[kind];
    t.strictSame(
      partOf(samples, kind, 'bucket').map(({ labels, value }) => [labels, value]),
      [...bounds.map((ms) => String(ms / 1000)), '+Inf'].map((le, index) => [
        { task: 'nap', supervisor: 'shop', le },
        counts.slice(0, index + 1).reduce((sum, count) => sum + count),
      ]),
    );
    t.equal(partOf(samples, kind, 'count')[0].value, 4);
    t.ok(Math.abs(partOf(samples, kind, 'sum')[0].value - sumMs / 1000) < 1e-9);
  }
  t.ok(partOf(samples, 'run', 'sum')[0].value > 0.14, 'the naps are in the run time');
});

t.test('tasks after the first 200 share a label, however busy they become', async (t) => {
  const { sup, url } = await monitored(t);
  const tasks = Array.from({ length: 1010 }, (_, index) => inline(`job-${index}`));
  for (const task of [...tasks, ...Array(5).fill(tasks[200]), tasks[0]]) await sup.run(task);
  const counts = new Map(
    partOf(await scrape(url), 'run', 'count').map(({ labels, value }) => [labels.task, value]),
  );
  t.equal(counts.size, 201);
  t.strictSame(
    ['job-0', 'job-199', '(other)'].map((task) => counts.get(task)),
    [2, 1, 815],
  );
});
