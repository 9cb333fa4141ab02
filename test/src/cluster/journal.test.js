import { writeFileSync } from 'node:fs';
import { redisPool, serveQueue } from 'overtree/cluster';
import t from 'tap';
import { redis, skip } from '../../fixtures/cluster/support.js';
import { host, scratch, sqliteAt } from '../../fixtures/journal/support.js';
import * as tasks from '../../fixtures/journal/tasks.js';
import { start, until } from '../../support/index.js';

t.test('children on a Redis pool are recorded like any other', { skip }, async (t) => {
  const [{ at: queue }, at, { file, lines }] = [await redis(t), sqliteAt(t), scratch(t)];
  const node = await start(t, { pools: { thread: { size: 2 } } });
  await serveQueue(node, { ...queue, tasks: Object.values(tasks), concurrency: 2 });
  const open = () => host(t, at, tasks, { pools: { far: redisPool(queue) } });
  const far = { pool: 'far' };
  const steps = [
    ['effect', 'done', {}, far],
    [
      'script',
      [
        ['catch', ['waitFor', 'x']],
        ['sleep', 1],
      ],
      far,
    ],
    [
      'all',
      ['effect', 'cut', { until: 'go', withKey: true }, far],
      ['catch', ['once', 'once', { until: 'go' }, far]],
    ],
  ];
  const first = await open();
  await first.runs.start(tasks.script, { file, steps }, { runId: 'r' });
  await until(() => lines().length === 3);
  await first.stop({ timeout: 0 });
  await until(() => node.health().running.length === 0);

  writeFileSync(`${file}.go`, '');
  const result = await (await (await open()).runs.get('r')).result;
  t.same(result, ['done', ['ERR_INVALID_OPTION', undefined], ['cut', 'ERR_TASK_INTERRUPTED']]);
  const cut = lines().find((line) => line.startsWith('cut'));
  t.same(lines().sort(), [cut, cut, 'done', 'once']);
});
