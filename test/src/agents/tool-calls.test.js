import { defineTask } from 'overtree';
import { partialResult } from 'overtree/agents';
import t from 'tap';
import { z } from 'zod';
import { STAND_IN } from '#dist/src/agents/brand.js';
import { deferred } from '#dist/supervisor/base/deferred.js';
import { add, agent, lead, tool, worker } from '../../fixtures/agents/agents.js';
import { finish, scriptedModel, toolCall, words } from '../../fixtures/agents/scripted-model.js';
import { call, emit, modelServer, replies, WIRES } from '../../fixtures/agents/server.js';
import { failure, start } from '../../support/index.js';

const sup = await start(t);
const run = (task, { vars }, input) => sup.run(task, { query: 'go', vars, ...input });

/** What the model is told of each of `calls`. */
async function told(t, options, calls) {
  const server = await modelServer(t, replies(calls, 'Done.'));
  await run(agent(options), server);
  return server.requests[1].results;
}

for (const wire of WIRES) {
  t.test(
    `${wire}: bad arguments, an unknown tool, an error and a crash each go back to the model`,
    async (t) => {
      const calls = [
        call('add', { a: 'x', b: 1 }),
        call('ad'),
        call('fail'),
        call('exit'),
        call('add', { a: 1, b: 1 }),
      ];
      const server = await modelServer(t, replies(calls, 'Done.'), wire);
      t.equal((await run(worker, server)).text, 'Done.');
      t.match(server.requests[1].results, [
        /^Error: .*invalid input: input\.a/,
        'Error: There is no tool "ad". Did you mean "add"?',
        /^Error: No luck\.$/,
        /^Error: Task "exit" crashed: .* exited with code 3/,
        /^2$/,
      ]);
      t.match(server.requests[0].tools.add, {
        description: 'The add tool',
        parameters: { type: 'object', required: ['a', 'b'] },
      });
    },
  );
}

t.test('arguments that are not JSON go back too, and blank or repeated ids are replaced', async (t) => {
  const raw = (input, toolCallId) => ({ type: 'tool-call', toolName: 'noop', toolCallId, input });
  const model = scriptedModel((_, index) =>
    index === 0 ? [raw('{"a":', 'c'), raw('[1]', 'c'), raw('', ''), finish()] : [words('Done.'), finish()],
  );
  const { messages } = await run(agent({ model, tools: [tool('noop', () => {})] }), {});
  const [, { content: calls }, { content: results }] = messages;
  t.match(
    results.map(({ output }) => output.value),
    [/not a JSON object: \{"a":/, /not a JSON object/, '(no result)'],
  );
  t.equal(new Set(calls.map(({ toolCallId }) => toolCallId).filter(Boolean)).size, 3);
  t.same(
    results.map(({ toolCallId }) => toolCallId),
    calls.map(({ toolCallId }) => toolCallId),
  );
});

t.test("one turn's calls run in parallel, and their results keep their order", async (t) => {
  const met = deferred();
  const tools = [tool('wait', () => met.promise), tool('wake', () => (met.resolve('woken'), 'woke'))];
  t.same(await told(t, { tools }, [call('wait'), call('wake')]), ['woken', 'woke']);
});

t.test('a turn makes at most 128 calls', async (t) => {
  let made = 0;
  const many = Array.from({ length: 130 }, (_, index) => toolCall('count', {}, `c${index}`));
  const model = scriptedModel((_, index) => [...(index === 0 ? many : [words('Done.')]), finish()]);
  const { messages } = await run(agent({ model, tools: [tool('count', () => ++made)] }), {});
  t.equal(made, 128);
  t.match(messages[2].content[129].output.value, /first 128/);
});

t.test('any value can be a result, within a limit', async (t) => {
  const loop = {};
  loop.self = loop;
  const values = [
    { n: 1n, set: new Set([1]), map: new Map([['k', 2]]) },
    loop,
    null,
    `x${'😀'.repeat(60_000)}`,
  ];
  const give = tool('give', ({ index }) => values[index], { input: z.object({ index: z.number() }) });
  const results = await told(
    t,
    { tools: [give] },
    values.map((_, index) => call('give', { index })),
  );
  t.match(results.slice(0, 3), ['{"n":"1","set":[1],"map":[["k",2]]}', /Circular/, 'null']);
  t.equal(results[3], `x${'😀'.repeat(49_999)}\n[20002 more characters were left out.]`);
});

t.test('a tool whose input is not an object is offered one, and can be renamed', async (t) => {
  const shout = defineTask({ name: 'text.shout', input: z.string(), run: (text) => text.toUpperCase() });
  const server = await modelServer(t, replies([call('shout', { input: 'hi' })], 'Done.'));
  await run(agent({ tools: [{ task: shout, name: 'shout', description: 'Shouts' }] }), server);
  t.same(server.requests[0].tools.shout.parameters, {
    type: 'object',
    properties: { input: { type: 'string' } },
    required: ['input'],
  });
  t.same(server.requests[1].results, ['HI']);
});

t.test('approve sees each guarded call as the tool would, and only true lets it run', async (t) => {
  const asked = [];
  const removed = [];
  const remove = tool('remove', ({ file }) => removed.push(file), {
    input: z.object({ file: z.string().trim() }),
    requiresApproval: true,
  });
  const verdicts = {
    a: () => true,
    b: () => false,
    c: () => 'yes',
    d: () => Promise.reject(new Error('No policy.')),
  };
  const approve = ({ tool, input, toolCallId }, ctx) => (
    asked.push([tool, input.file, toolCallId, ctx.execution.name]),
    verdicts[input.file]()
  );
  const calls = [
    ...[' a ', 'b', 'c', 'd', 5].map((file, index) => call('remove', { file }, `c${index}`)),
    call('add', { a: 1, b: 1 }),
  ];
  const results = await told(t, { tools: [remove, add], approve }, calls);
  t.match(results, [/^1$/, /not approved/, /not approved/, /No policy/, /invalid input: input\.file/, /^2$/]);
  t.same(removed, ['a']);
  t.same(
    asked,
    ['a', 'b', 'c', 'd'].map((file, index) => ['remove', file, `c${index}`, 'agent']),
  );
});

t.test(
  'sub-agents run in parallel and nested, each with its own model and tools, and are counted once',
  async (t) => {
    const both = deferred();
    const server = await modelServer(t, {
      lead: replies([call('middle', { query: 'a' }), call('leaf', { query: 'b' })], 'All in.'),
      middle: replies([call('leaf', { query: 'c' })], 'Middle.'),
      async leaf({ user }) {
        if (server.of('leaf').length === 2) both.resolve();
        await both.promise;
        return `Leaf ${user}.`;
      },
    });
    t.match(await run(lead, server), {
      text: 'All in.',
      turns: 2,
      usage: { inputTokens: 600, outputTokens: 60 },
    });
    t.same(server.of('lead')[1].results, ['Middle.', 'Leaf b.']);
    t.same(
      ['lead', 'middle', 'leaf'].map((name) => Object.keys(server.of(name)[0].tools)),
      [['middle', 'leaf'], ['leaf'], ['add']],
    );
    t.same(Object.keys(server.of('lead')[0].tools.leaf.parameters.properties), ['query']);
  },
);

t.test('vars and session pass down, and the model cannot change them', async (t) => {
  let got;
  const helper = agent({
    name: 'helper',
    outputs: { n: z.number() },
    instructions: (input) => ((got = input), ''),
  });
  const forged = { query: 'q', session: 'theirs', vars: {}, messages: [] };
  const server = await modelServer(t, {
    agent: replies([call('helper', forged)], 'Done.'),
    helper: replies([emit('n', 1)]),
  });
  await run(agent({ tools: [helper] }), server, { session: 'mine' });
  t.strictSame(got, { query: 'q', vars: server.vars, session: 'mine' });
  t.same(server.of('agent')[1].results, ['{"outputs":{"n":1}}']);
});

t.test(
  'a child that runs out of its own turns or tokens is reported as failed, and its parent goes on',
  async (t) => {
    for (const [limit, message] of [
      [{ maxTurns: 1 }, /all 1 of its turns/],
      [{ maxTokens: 110 }, /out of tokens/],
    ]) {
      const helper = agent({ name: 'helper', outputs: { a: 'A', b: 'B' }, ...limit });
      const server = await modelServer(t, {
        agent: replies([call('helper', { query: 'q' })], 'Done.'),
        helper: replies([emit('a', 'x')]),
      });
      t.same((await run(agent({ tools: [helper] }), server)).usage, { inputTokens: 300, outputTokens: 30 });
      const [result] = server.of('agent')[1].results;
      t.match(result, message);
      t.match(result, /^Error: .*\nIts unfinished work: \{"outputs":\{"a":"x"\}\}$/);
    }
  },
);

t.test('the budget covers an agent that an ordinary tool runs', async (t) => {
  const server = await modelServer(t, {
    agent: replies([call('relay')]),
    helper: replies([call('add', { a: 1, b: 1 })]),
  });
  const helper = agent({ name: 'helper', tools: [add] });
  const relay = tool('relay', (_, ctx) => ctx.run(helper, { query: 'q', vars: server.vars }));
  const error = await failure(run(agent({ tools: [relay], maxTokens: 220 }), server));
  t.equal(error.reason, 'budget');
  t.same([server.requests.length, partialResult(error).usage.inputTokens], [2, 200]);
});

t.test('delegation that fans out stops at maxDescendants', async (t) => {
  const own = await start(t, { limits: { maxDescendants: 10 } });
  const model = scriptedModel(() => [
    ...['a', 'b', 'c'].map((id) => toolCall('hydra', { query: 'q' }, id)),
    finish(),
  ]);
  const hydra = agent({ name: 'hydra', model, tools: () => [hydra] });
  t.match(await failure(own.run(hydra, { query: 'go' })), { code: 'ERR_LIMIT', message: /maxDescendants/ });
  await own.stop();
  t.ok(model.calls.length <= 11);
});

t.test('in serial mode calls go one at a time, the hint is given, and the result is the same', async (t) => {
  const outcomes = [];
  for (const serial of [false, true]) {
    const own = await start(t, { serial });
    const log = [];
    const step = tool(
      'step',
      async () => (log.push('in'), await new Promise(setImmediate), log.push('out'), 'ok'),
    );
    const server = await modelServer(t, replies([call('step', {}, 'a'), call('step', {}, 'b')], 'Done.'));
    outcomes.push(
      await own.run(agent({ tools: [step], instructions: 'Be brief.' }), { query: 'go', vars: server.vars }),
    );
    t.equal(
      server.requests[0].system.includes('DO NOT create subtasks - execute all work in main thread'),
      serial,
    );
    if (serial) t.same(log, ['in', 'out', 'in', 'out']);
  }
  t.strictSame(outcomes[1], outcomes[0]);
});

t.test('a call of a name that providers refuse does not spoil the conversation', async (t) => {
  const server = await modelServer(t, replies([call('my tools.add')], 'Done.'));
  await run(agent({ tools: [add] }), server);
  const [, , { tool_calls: calls }, { content }] = server.requests[1].messages;
  t.equal(calls[0].function.name, 'my_tools_add');
  t.match(content, /no tool "my_tools_add"/);
});

t.test('a task that stands in for an agent elsewhere is called as a sub-agent is', async (t) => {
  const far = tool(
    'far',
    (input) => ({ text: `${input.query} for ${input.session}`, outputs: {}, taskId: 7 }),
    {
      input: z.object({ query: z.string(), session: z.string() }),
    },
  );
  const server = await modelServer(t, replies([call('far', { query: 'q', session: 'theirs' })], 'Done.'));
  await run(agent({ tools: [{ ...far, [STAND_IN]: true }] }), server, { session: 'mine' });
  t.same(server.requests[1].results, ['q for mine']);
});
