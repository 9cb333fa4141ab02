import { writeFileSync } from 'node:fs';
import t from 'tap';
import { becomes, host, hostProcess, onBoth, scratch } from '../../fixtures/journal/support.js';
import * as tasks from '../../fixtures/journal/tasks.js';
import { failure, PLACES, until } from '../../support/index.js';

const { script } = tasks;

onBoth(t, (t, fresh) => {
  for (const isolation of PLACES) {
    t.test(
      `${isolation}: after a kill, only the child that was cut short runs again, with the same key`,
      async (t) => {
        const [at, { file, lines }] = [fresh(t), scratch(t)];
        const steps = [
          ['effect', 'a'],
          ['effect', 'a'],
          ['catch', ['effect', 'refused', { unless: 'never' }]],
          ['step', 'dice'],
          ['exec', 'program'],
          [
            'script',
            [
              ['map', ['x', 'y', 'x']],
              ['effect', 'slow', { until: 'go', withKey: true }],
            ],
            { isolation: 'thread' },
          ],
        ];
        const first = await hostProcess(t, at, {
          runs: [['script', { file, steps }, { runId: 'r', isolation }]],
        });
        await until(() => lines().some((line) => line.startsWith('slow')));
        await first.kill();
        const before = lines();

        writeFileSync(`${file}.go`, '');
        const sup = await host(t, at, tasks);
        const result = await (await sup.runs.get('r')).result;
        t.same(result.toSpliced(3, 1), ['a', 'a', 'Declined', 'program\n', [['x', 'y', 'x'], 'slow']]);
        t.match(result[3], /^dice 0\./);
        t.same(before.slice(0, -1).sort(), ['a', 'a', 'dice', 'program', 'refused', 'x', 'x', 'y']);
        t.same(lines(), [...before, before.at(-1)]);
      },
    );

    t.test(`${isolation}: a race has the same winner each time that the body runs`, async (t) => {
      const { file, lines } = scratch(t);
      const sup = await host(t, fresh(t), tasks);
      const steps = [
        [
          'race',
          ['effect', 'tortoise', { until: 'go' }],
          ['step', 'snail', ['waitFor', 'late']],
          ['effect', 'hare'],
        ],
        ['note', 'raced'],
        ['waitFor', 'one'],
        ['waitFor', 'two'],
      ];
      const handle = await sup.runs.start(script, { file, steps }, { isolation });
      await until(() => lines().includes('raced'));
      writeFileSync(`${file}.go`, '');
      for (const signal of ['late', 'one', 'two']) {
        await becomes(sup, handle.id, 'waiting');
        await handle.signal(signal, signal);
      }
      t.same(await handle.result, [[2, 'hare'], undefined, 'one', 'two']);
      t.equal(lines().filter((line) => line === 'raced').length, 4);
    });

    t.test(
      `${isolation}: a retry keeps its children's successes, and runs their failures again`,
      async (t) => {
        const { file, lines } = scratch(t);
        const sup = await host(t, fresh(t), tasks);
        const steps = [
          ['attempt'],
          [
            'script',
            [
              ['effect', 'charge'],
              ['effect', 'ship', { unless: 'stock' }],
            ],
          ],
        ];
        const retry = { attempts: 2, backoff: { initial: 0 } };
        const handle = await sup.runs.start(script, { file, steps }, { isolation, retry });
        t.match(await failure(handle.result), { message: 'ship failed', say: 'ship' });
        t.same(lines(), ['attempt 1', 'charge', 'ship', 'attempt 2', 'ship']);

        writeFileSync(`${file}.stock`, '');
        t.same(await (await sup.runs.retry(handle.id)).result, [1, ['charge', 'ship']]);
        t.same(lines().slice(5), ['attempt 1', 'ship']);
        t.equal(handle.status, 'failed', 'the first handle keeps its outcome');
      },
    );
  }
});
