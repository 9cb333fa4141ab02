// Real agents on a node, with a scripted model over HTTP.
import { partialResult } from 'overtree/agents';
import t from 'tap';
import { friend, lead, worker } from '../../fixtures/agents/agents.js';
import { call, modelServer, replies, STALL } from '../../fixtures/agents/server.js';
import { caller, localNode, redis, skip } from '../../fixtures/cluster/support.js';
import { seen, until } from '../../support/index.js';

t.test('an agent on a node', { skip }, async (t) => {
  const { at } = await redis(t);
  const sum = [call('add', { a: 1, b: 2 })];
  const model = await modelServer(t, {
    lead: replies([call('leaf', { query: 'Add.' })], 'Done'),
    leaf: replies(sum, 'Three'),
    worker: replies(sum, `It is three ${STALL}`),
    friend: ({ user }) => user.join('+'),
  });
  const { vars } = model;
  const tasks = [friend, lead, worker];
  const [sup, first] = await Promise.all([caller(t, at), localNode(t, at, { tasks })]);

  await t.test('delegates there, and reports the tokens and events of its subtree', async (t) => {
    const handle = sup.spawn(lead, { query: 'Go.', vars });
    t.match(await handle.result, { text: 'Done', usage: { inputTokens: 400, outputTokens: 40 } });
    t.match(await seen(handle, 'agent.text'), { execution: { chain: ['lead', 'leaf'] } });
  });

  await t.test("closes its model's connection when cancelled, and keeps its partial result", async (t) => {
    const handle = sup.spawn(worker, { query: 'Go.', vars });
    await seen(handle, 'agent.text');
    handle.cancel();
    t.match(partialResult((await handle.outcome).error), { usage: { inputTokens: 100 } });
    await until(() => model.stalled === 0);
  });

  await t.test('remembers on that node only', async (t) => {
    const say = async (query) => (await sup.run(friend, { query, vars, session: 'one' })).text;
    t.strictSame([await say('a'), await say('b')], ['a', 'a+b']);
    await first.server.close();
    await localNode(t, at, { tasks });
    t.equal(await say('c'), 'c');
  });
});
