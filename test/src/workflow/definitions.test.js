import t from 'tap';
import { createSupervisor, defineTask } from 'overtree';
import { defineAgent } from 'overtree/agents';
import { loadWorkflow } from 'overtree/workflow';
import { z } from 'zod';
import { lint } from '../../fixtures/workflow/tasks.js';
import { failure, start } from '../../support/index.js';
import { call, fanOut, fixture, load, modelServer, refused, run, set } from './support.js';

const entry = (each) => ({ sub_agent_tasks: { each } });
const computed = (fields) => ({ state_schema: { computed: fields } });

t.test(
  '1. loading validates each sub-agent task: a description, inputs, and one of steps and prompt_template',
  async (t) => {
    const { model } = await modelServer(t);
    const whole = { description: 'One item', inputs: {} };
    await refused(t, entry({ inputs: {}, steps: [] }), /^5:5 "each" needs "description"/);
    await refused(t, entry({ ...whole, description: ' ', steps: [] }), /"description" must not be blank/);
    await refused(t, entry({ description: 'x', steps: [] }), /"each" needs "inputs". Write \{\} for none/);
    await refused(t, entry(whole), /"each" needs one of "steps" and "prompt_template"/);
    await refused(t, entry({ ...whole, steps: [], prompt_template: 'x' }), /^9:7 "each" has both/, { model });
    await refused(t, entry({ ...whole, steps: [], max_turns: 2 }), /"max_turns" goes with "prompt_template"/);
    await refused(
      t,
      entry({ ...whole, inputs: { a: { type: 'strng' } }, steps: [] }),
      /Did you mean "string"\?/,
    );
    await refused(
      t,
      entry({ ...whole, inputs: { a: {} }, steps: [] }),
      /"a" needs "type". One of: string, number/,
    );
    for (const body of [{ steps: [] }, { prompt_template: 'x' }])
      t.equal((await load(t, entry({ ...whole, ...body }), { model })).name, 'flow');
  },
);

t.test(
  '2. inputs are typed, required unless they have a default or say otherwise, and checked',
  async (t) => {
    const good = { string: '', number: 0, boolean: false, object: { a: 1 }, array: [1] };
    const inputs = {
      ...Object.fromEntries(Object.keys(good).map((type) => [type, { type }])),
      preset: { type: 'number', default: 7 },
      optional: { type: 'string', required: false },
    };
    const workflow = await load(t, { inputs, steps: [set('seen', '{{ inputs }}')] });
    const sup = await start(t);
    t.strictSame(await sup.run(workflow, good), { seen: { ...good, preset: 7 } });
    t.match(await sup.run(workflow, { ...good, preset: 0, optional: 'x' }), {
      seen: { preset: 0, optional: 'x' },
    });

    const refusal = async (input) => {
      const { status, error } = await sup.spawn(workflow, input).outcome;
      t.strictSame([status, error.code], ['rejected', 'ERR_INVALID_INPUT']);
      return error.message;
    };
    for (const type of Object.keys(good)) {
      t.match(await refusal({ ...good, [type]: undefined }), `input.${type}: is required`);
      for (const [other, value] of Object.entries(good))
        if (other !== type)
          t.match(await refusal({ ...good, [type]: value }), RegExp(`input.${type}: must be an? ${type}`));
    }
    t.match(
      await refusal({ ...good, optinal: 'x' }),
      'input.optinal: is not an input. Did you mean "optional"?',
    );
    t.match(await refusal({ ...good, number: NaN }), 'input.number is NaN, which is not JSON data');
    t.match(await refusal('text'), 'must be an object');

    await refused(t, { inputs: { a: { type: 'number', default: 'x' } } }, /default of "a" must be a number/);
    await refused(
      t,
      { inputs: { a: { type: 'number', default: 1, required: true } } },
      /would never be used/,
    );
  },
);

t.test("an item's inputs are checked at load if they can be, and else reject that item alone", async (t) => {
  const each = { steps: [] };
  await refused(t, fanOut(each, { inputs: {} }), /"each" requires the input "item"/);
  await refused(t, fanOut(each, { inputs: { item: 5 } }), /input "item" of "each" must be a string; got 5/);
  await refused(
    t,
    fanOut(each, { inputs: { item: 'a', itme: 'b' } }),
    /no input "itme". Did you mean "item"/,
  );

  const flow = fanOut(each, { inputs: { item: '{{ loop.item.name }}' } });
  const { results } = await run(t, flow, { items: [{ name: 5 }, null, { name: 'a' }] });
  t.match(results, [
    {
      status: 'rejected',
      error: { code: 'ERR_INVALID_INPUT', message: /input.item: must be a string; got 5/ },
    },
    {
      status: 'error',
      error: { code: 'ERR_WORKFLOW_STEP', message: /In \{\{ loop.item.name \}\}: TypeError/ },
    },
    { status: 'ok' },
  ]);
});

t.test('3. each instance starts from its own copy of default_state', async (t) => {
  const default_state = { log: { lines: ['first'] }, raw: '{{ 1 + 1 }}' };
  const flow = fanOut(
    { default_state, steps: [set('log.lines', '{{ inputs.item }}', 'append')] },
    { max_parallel: 1 },
    { default_state, steps: [set('log.lines', 'parent', 'append')] },
  );
  const [workflow, sup] = [await load(t, flow), await start(t)];
  for (let runs = 0; runs < 2; runs++) {
    const state = await sup.run(workflow, { items: ['a', 'b'] });
    t.strictSame(
      state.results.map(({ value }) => value.log.lines),
      [
        ['first', 'a'],
        ['first', 'b'],
      ],
    );
    t.strictSame([state.log.lines, state.raw], [['first', 'parent'], '{{ 1 + 1 }}']);
    state.log.lines.push('changed by the caller');
  }
});

t.test(
  '4. computed fields are evaluated in dependency order and follow changes; a cycle is a load error',
  async (t) => {
    const state = await run(
      t,
      {
        inputs: { rate: { type: 'number' } },
        default_state: { cart: { prices: [1, 2] } },
        ...computed({
          label: { from: ['this.gross', 'this.net'], transform: '`${input[0]} (${input[1]} net)`' },
          gross: { from: ['net', 'inputs.rate'], transform: 'input[0] * input[1]' },
          net: { from: 'this.cart.prices', transform: 'input.reduce((a, b) => a + b)' },
          first: { from: 'cart.prices[0]' },
          late: { from: 'this.later', transform: 'input.length' },
        }),
        steps: [
          set('before', '{{ this.label }}'),
          set('cart.prices', 7, 'append'),
          set('between', "{{ this.label.split(' ')[0] }}"),
          set('cart.prices[0]', 11),
          set('later', 'abc'),
        ],
      },
      { rate: 2 },
    );
    t.match(state, {
      before: '6 (3 net)',
      between: '20',
      label: '40 (20 net)',
      gross: 40,
      first: 11,
      late: 3,
    });

    const from = (name) => ({ from: `this.${name}` });
    await refused(t, computed({ a: from('b'), b: from('c'), c: from('a') }), /^6:7 .* cycle: a → b → c → a/);
    await refused(t, computed({ a: from('a') }), /cycle: a → a/);
  },
);

t.test('a computed field is evaluated again only after what it follows from has changed', async (t) => {
  const state = await run(t, {
    default_state: { seed: 0 },
    ...computed({ random: { from: 'seed', transform: 'Math.random()' } }),
    steps: [set('a', '{{ this.random }}'), set('b', '{{ this.random }}'), set('seed', 1)],
  });
  t.equal(state.a, state.b);
  t.not(state.random, state.a);
});

t.test('a chain of thousands of computed fields needs no deep stack', async (t) => {
  const fields = Array.from({ length: 8000 }, (_, i) => [`f${i}`, { from: `f${i + 1}` }]);
  const state = await run(t, { default_state: { f8000: 'end' }, ...computed(Object.fromEntries(fields)) });
  t.equal(state.f0, 'end');
});

t.test('a computed field cannot be set, shadow the state, or hide what it depends on', async (t) => {
  const base = { default_state: { n: 1 }, ...computed({ twice: { from: 'n', transform: 'input * 2' } }) };
  await refused(t, { ...base, steps: [set('twice', 1)] }, /"twice" is computed, so it cannot be set/);
  await refused(t, { ...base, default_state: { n: 1, twice: 2 } }, /"twice" is already a field/);
  await refused(t, { ...base, ...computed({ a: { from: 'n', transform: 'this.n' } }) }, /cannot read "this"/);
  await refused(t, { ...base, ...computed({ a: { from: 'this.m' } }) }, /no "this.m". Did you mean "n"/);
});

t.test('5. step-based and prompt-based tasks both run, and a prompt-based one is an agent', async (t) => {
  const sup = await start(t);
  const audit = await loadWorkflow(fixture('audit.yaml'), { tasks: [lint] });
  t.strictSame((await sup.run(audit, { files: ['a.js', 'b.txt'] })).results, [
    { index: 0, item: 'a.js', status: 'ok', value: { problems: [], clean: true } },
    { index: 1, item: 'b.txt', status: 'ok', value: { problems: ['b.txt is not JavaScript'], clean: false } },
  ]);

  const emit = (name, value) => ({ name: 'emit_value', arguments: JSON.stringify({ name, value }) });
  const { model } = await modelServer(t, ({ tool }) =>
    tool === undefined
      ? { toolCalls: [{ name: 'size', arguments: '{"file":"a.js"}' }] }
      : { toolCalls: [emit('verdict', 'fine'), emit('bytes', Number(tool))] },
  );
  const size = defineTask({
    name: 'size',
    description: 'Measures a file',
    input: z.object({ file: z.string() }),
    run: ({ file }) => file.length,
  });
  const prompted = fanOut({
    prompt_template: 'Review {{ inputs.item }}',
    tools: ['size'],
    outputs: { verdict: 'One word', bytes: { type: 'number' } },
    ...computed({ small: { from: 'outputs.bytes', transform: 'input < 10' } }),
  });
  const chains = [];
  sup.on('task.start', ({ execution }) => chains.push(execution.chain.join('/')));
  const { results } = await sup.run(await load(t, prompted, { model, tasks: [size] }), { items: ['a.js'] });
  t.strictSame(results[0].value, { text: '', outputs: { verdict: 'fine', bytes: 4 }, small: true });
  t.strictSame(chains, ['flow', 'flow/each', 'flow/each/each_agent', 'flow/each/each_agent/size']);
});

t.test('an agent that runs out of turns fails its item', async (t) => {
  const { model, requests } = await modelServer(t, () => ({ content: 'Let me think.' }));
  const flow = fanOut({ prompt_template: 'Go', outputs: { verdict: 'One word' }, max_turns: 2 });
  const { results } = await run(t, flow, { items: ['a'] }, { model });
  t.match(results, [{ status: 'error', error: { code: 'ERR_AGENT_STOPPED' } }]);
  t.equal(requests.length, 2);
});

t.test('agent_prompt stores the answer, and its vars reach the agents among its tools', async (t) => {
  const { model, requests } = await modelServer(t, ({ user, tool }) =>
    user === 'Lead 1' && tool === undefined
      ? { toolCalls: [{ name: 'helper', arguments: '{"query":"Help"}' }] }
      : { content: `Done: ${user}` },
  );
  const helper = defineAgent({
    name: 'helper',
    description: 'Helps',
    model,
    instructions: 'Write for {{who}}.',
  });
  const step = {
    type: 'agent_prompt',
    prompt: 'Lead {{ 1 }}',
    tools: ['helper'],
    vars: { who: '{{ this.who }}' },
  };
  const flow = { default_state: { who: 'sailors' }, steps: [{ ...step, store: 'answer' }] };
  t.strictSame((await run(t, flow, {}, { model, tasks: [helper] })).answer, {
    text: 'Done: Lead 1',
    outputs: {},
  });
  t.match(requests[1].system, 'Write for sailors.');
});

t.test('a prompt without a model, or with a task that cannot be a tool, is refused at load', async (t) => {
  const { model } = await modelServer(t);
  await refused(t, fanOut({ prompt_template: 'Go' }), /needs a language model. Pass "model"/);
  const withTool = fanOut({ prompt_template: 'Go', tools: ['lint'] });
  await refused(t, withTool, /Tool "lint" needs a "description"/, { model, tasks: [lint] });
});

t.test('a workflow is a task like any other: a step or an agent can call it', async (t) => {
  const inner = await load(t, {
    name: 'double',
    description: 'Doubles a number',
    inputs: { n: { type: 'number', description: 'The number' } },
    steps: [set('out', '{{ inputs.n * 2 }}')],
  });
  t.strictSame(await run(t, { steps: [call('double', { n: 4 }, 'got')] }, {}, { tasks: [inner] }), {
    got: { out: 8 },
  });

  const { model, requests } = await modelServer(t, ({ tool }) =>
    tool === undefined ? { toolCalls: [{ name: 'double', arguments: '{"n":5}' }] } : { content: tool },
  );
  const sup = await start(t);
  const { text } = await sup.run(defineAgent({ name: 'lead', model, tools: [inner] }), { query: 'Go' });
  t.strictSame(JSON.parse(text), { out: 10 });
  t.match(requests[0].tools[0].function.parameters, {
    properties: { n: { type: 'number', description: 'The number' } },
    required: ['n'],
  });
});

t.test('loadWorkflow refuses bad arguments, and takes a URL', async (t) => {
  const file = fixture('audit.yaml');
  const cases = [
    [[file, { task: [] }], /Unknown option "task". Did you mean "tasks"/],
    [[file, { tasks: { lint } }], /"tasks" must be an array/],
    [[file, { tasks: [() => {}] }], /"tasks\[0\]" must be a task/],
    [[file, { tasks: [lint, defineTask({ name: 'lint', run() {} })] }], /two tasks named "lint"/],
    [[file, { model: 'gpt' }], /"model" must be a language model/],
    [[undefined], /"file" must be a path or a file URL/],
  ];
  for (const [args, message] of cases)
    t.match(await failure(loadWorkflow(...args)), { code: 'ERR_INVALID_OPTION', message });
  t.equal((await loadWorkflow(new URL(`file://${file}`), { tasks: [lint, lint] })).name, 'audit');
});

t.test('a run is a span named invoke_workflow, with its items under it', async (t) => {
  const { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } =
    await import('@opentelemetry/sdk-trace-node');
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  const sup = await createSupervisor({ logger: false });
  await sup.run(await load(t, fanOut({ steps: [] })), { items: ['a'] });
  await sup.stop();

  const [item, root] = exporter.getFinishedSpans();
  t.match(root, {
    name: 'invoke_workflow flow',
    attributes: { 'gen_ai.operation.name': 'invoke_workflow', 'gen_ai.workflow.name': 'flow' },
  });
  t.strictSame([item.name, item.parentSpanContext.spanId], ['each', root.spanContext().spanId]);
});
