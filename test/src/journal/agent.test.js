import { defineTask } from 'overtree';
import { defineAgent, partialResult } from 'overtree/agents';
import t from 'tap';
import { z } from 'zod';
import { finish, scriptedModel, toolCall, words } from '../../fixtures/agents/scripted-model.js';
import { becomes, host, sqliteAt } from '../../fixtures/journal/support.js';
import { failure } from '../../support/index.js';

const says = (text) => [words(text), finish('stop', 100, 10)];
const calls = (...each) => [
  ...each.map(([name, input], i) => toolCall(name, input, `${name}-${i}`)),
  finish('tool-calls', 100, 10),
];
const turnOf = ({ prompt }) => prompt.filter(({ role }) => role === 'assistant').length;
const lastOf = ({ prompt }) =>
  prompt
    .at(-1)
    .content.map((part) => part.output?.value ?? part.text)
    .join('|');
const agent = (name, options) =>
  defineAgent({ name, description: name, instructions: () => `It is ${Math.random()}.`, ...options });

function tool(name, made, options) {
  const run = ({ n }) => (made.push(`${name} ${n}`), `${name} gave ${n}`);
  return defineTask({ name, description: name, input: z.object({ n: z.number() }), run, ...options });
}

const approve = async ({ toolCallId }, ctx) => ctx.waitFor(`approval ${toolCallId}`);

t.test('an approval outlasts a restart, and no reply, tool or sub-agent is paid for twice', async (t) => {
  const [at, made] = [sqliteAt(t), []];
  const small = scriptedModel((asked) =>
    turnOf(asked) === 0 ? calls(['pay', { n: 2 }]) : says(`helper saw ${lastOf(asked)}`),
  );
  const pay = tool('pay', made, { requiresApproval: true });
  const helper = agent('helper', { model: small, tools: [pay], approve });
  const replies = [calls(['look', { n: 1 }]), calls(['helper', { query: 'Pay.' }], ['pay', { n: 3 }])];
  const big = scriptedModel((asked) => replies[turnOf(asked)] ?? says(lastOf(asked)));
  const lead = agent('lead', { model: big, tools: [tool('look', made), helper, pay], approve });

  const first = await host(t, at, { lead });
  await first.runs.start(lead, { query: 'Go.' }, { runId: 'r' });
  t.same((await becomes(first, 'r', 'waiting')).waitingFor.sort(), ['approval pay-0', 'approval pay-1']);
  await first.runs.signal('r', 'approval pay-0', true);
  await becomes(first, 'r', 'waiting');
  await first.stop();

  const second = await host(t, at, { lead });
  await second.runs.signal('r', 'approval pay-1', { approved: false, reason: 'Too much.' });
  const { text, usage, turns } = await (await second.runs.get('r')).result;
  t.match(text, /helper saw pay gave 2.*was not approved.*Too much/s);
  t.same([made, big.calls.length, small.calls.length, turns], [['look 1', 'pay 2'], 3, 2, 3]);
  t.match(usage, { inputTokens: 500, outputTokens: 50 });
});

t.test('a budget remembers what was spent before a wait', async (t) => {
  const model = scriptedModel((asked) => calls(['pay', { n: turnOf(asked) }]));
  const pay = tool('pay', [], { requiresApproval: true });
  const spender = agent('spender', {
    model,
    tools: [pay],
    maxTokens: 300,
    approve: (_, ctx) => ctx.sleep(30).then(() => true),
  });
  const sup = await host(t, sqliteAt(t), { spender });
  const error = await failure((await sup.runs.start(spender, { query: 'Go.' })).result);
  t.match(
    [error.code, model.calls.length, partialResult(error).usage.inputTokens],
    ['ERR_AGENT_STOPPED', 3, 300],
  );
});

t.test('a retry goes on from the last reply, and a tool that had failed is not made again', async (t) => {
  const made = [];
  let isDown = true;
  const broken = tool('broken', made, { run: () => (made.push('broken'), Promise.reject(new Error('No.'))) });
  const model = scriptedModel((asked) => {
    if (turnOf(asked) === 0) return calls(['broken', { n: 1 }]);
    if (isDown) throw new Error('The provider is down.');
    return says(lastOf(asked));
  });
  const worker = agent('worker', { model, tools: [broken], maxRetries: 0 });
  const sup = await host(t, sqliteAt(t), { worker });
  const handle = await sup.runs.start(worker, { query: 'Go.' });
  t.match(await failure(handle.result), { code: 'ERR_MODEL_CALL' });
  isDown = false;
  t.match((await (await sup.runs.retry(handle.id)).result).text, /No\./);
  t.same([made, model.calls.map(turnOf)], [['broken'], [0, 1, 1]]);
});

t.test('a task in the background can wait, and the model is told the same of it each time', async (t) => {
  const slow = tool('slow', [], { run: (_, ctx) => ctx.waitFor('done') });
  const replies = [
    calls(['slow', { n: 1 }]),
    calls(['wait_for_tasks', { timeout: 0.05 }]),
    calls(['wait_for_tasks', {}]),
  ];
  const model = scriptedModel((asked) => replies[turnOf(asked)] ?? says(lastOf(asked)));
  const lead = agent('lead', { model, tools: [{ task: slow, background: true }] });
  const sup = await host(t, sqliteAt(t), { lead });
  const handle = await sup.runs.start(lead, { query: 'Go.' });
  while (model.calls.length < 3) await becomes(sup, handle.id, 'waiting');
  await becomes(sup, handle.id, 'waiting');
  await handle.signal('done', 'the answer');
  t.match((await handle.result).text, /"done"\}\nthe answer/);
  t.same(model.calls.map(turnOf), [0, 1, 2, 3]);
  t.match(lastOf(model.calls[2]), /"running"/);
});

t.test('what others have added to its conversation while it waited is kept', async (t) => {
  const said = ({ prompt }) =>
    prompt.flatMap(({ role, content }) => (role === 'user' ? content[0].text : [])).join();
  const model = scriptedModel((asked) =>
    lastOf(asked) === 'slow' ? calls(['pay', { n: 1 }]) : says(said(asked)),
  );
  const chat = agent('chat', {
    model,
    tools: [tool('pay', [], { requiresApproval: true })],
    approve,
    memory: 'shared',
  });
  const sup = await host(t, sqliteAt(t), { chat });
  await sup.run(chat, { query: 'first' });
  const handle = await sup.runs.start(chat, { query: 'slow' });
  await becomes(sup, handle.id, 'waiting');
  await sup.run(chat, { query: 'meanwhile' });
  await handle.signal('approval pay-0', true);
  t.equal((await handle.result).text, 'first,slow');
  t.equal((await sup.run(chat, { query: 'last' })).text, 'first,meanwhile,slow,last');
  t.equal(model.calls.length, 5);
});
