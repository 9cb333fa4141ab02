import { partialResult } from 'overtree/agents';
import { redisPool, serveQueue } from 'overtree/cluster';
import t from 'tap';
import { agent, leaf } from '../../fixtures/agents/agents.js';
import { call, modelServer, replies } from '../../fixtures/agents/server.js';
import { redis, skip } from '../../fixtures/cluster/support.js';
import { failure, start } from '../../support/index.js';

t.test(
  "a sub-agent on a cluster's node is charged to its parent once, even if it fails",
  { skip },
  async (t) => {
    const queue = { ...(await redis(t)).at, queue: 'agents' };
    const node = await serveQueue(await start(t), { ...queue, tasks: [leaf] });
    t.teardown(() => node.close());
    const sup = await start(t, {
      pools: { far: redisPool(queue) },
      classify: (_, { name }) => (name === 'leaf' ? { pool: 'far' } : undefined),
    });
    const refusal = { error: { message: 'No.' }, status: 400 };
    const { vars } = await modelServer(t, {
      agent: replies([call('leaf', { query: 'succeed' }), call('leaf', { query: 'fail' })]),
      leaf: ({ user, turn }) =>
        user[0] === 'succeed' ? 'Yes.' : turn === 0 ? [call('add', { a: 1, b: 1 })] : refusal,
    });
    const error = await failure(sup.run(agent({ tools: [leaf], maxTokens: 300 }), { query: 'go', vars }));
    t.equal(error.reason, 'budget');
    t.same(partialResult(error).usage, { inputTokens: 300, outputTokens: 30 });
  },
);
