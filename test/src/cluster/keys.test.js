import t from 'tap';
import { caller, localNode, queued, redis, skip } from '../../fixtures/cluster/support.js';
import { codesOf, limitOf, times } from '../../fixtures/keys/support.js';
import { produce, shared, visit, withOptions } from '../../fixtures/keys/tasks.js';

t.test('on a Redis pool', { skip }, async (t) => {
  const server = await redis(t);
  const sup = await caller(t, server.at);
  const limited = withOptions(produce, {
    limit: { concurrency: 3 },
    perKey: { concurrency: 2, rate: '3/h' },
  });
  const sticky = withOptions(visit, { sticky: true });

  await t.test('limits hold calls back on the caller, and the node does not apply them again', async (t) => {
    const calls = [...'aaabb'].map((key) => sup.spawn(limited, {}, { key }));
    await queued(server, 3);
    t.strictSame(limitOf(sup, limited), { admitted: 3, queued: 2, keys: 2 });
    const node = await localNode(t.parent, server.at, { tasks: [limited, shared, sticky] });
    t.strictSame(new Set(codesOf(await sup.collect(calls))), new Set(['ok']));
    const late = await sup.spawn(limited, {}, { key: 'a', deadline: 50 }).outcome;
    t.has(late, { status: 'timeout', attempts: 0 });
    t.strictSame(node.sup.health().limits, []);
  });

  await t.test('deduplicated calls make one job', async (t) => {
    const [one, other] = await sup.collect(times(2, () => sup.spawn(shared, { id: 1 })));
    t.has(one, { status: 'ok', isolation: 'remote', attempts: 1 });
    t.has(other, { value: one.value, isolation: 'remote', attempts: 1 });
  });

  await t.test('a sticky call is refused', async (t) => {
    t.match(await sup.spawn(sticky, {}, { key: 'a' }).outcome, {
      status: 'rejected',
      error: { code: 'ERR_INVALID_OPTION', message: /sticky/ },
    });
  });
});
