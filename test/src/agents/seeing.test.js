import { inspect } from 'node:util';
import { SpanStatusCode } from '@opentelemetry/api';
import { InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { pino } from 'pino';
import t from 'tap';
import { KEY, leaf, middle, reporter } from '../../fixtures/agents/agents.js';
import { call, emit, modelServer, replies, STALL } from '../../fixtures/agents/server.js';
import { PLACES, seen, start, until } from '../../support/index.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
t.beforeEach(() => exporter.reset());

const sup = await start(t);
const spanNamed = (name) => exporter.getFinishedSpans().find((span) => span.name === name);

/** Each span as its path from the root, with its token counts. */
function spanPaths() {
  const spans = exporter.getFinishedSpans();
  const pathOf = (span) => {
    const parent = spans.find((each) => each.spanContext().spanId === span.parentSpanContext?.spanId);
    return parent ? `${pathOf(parent)} > ${span.name}` : span.name;
  };
  const tokens = ({ attributes }) =>
    ['input', 'output'].flatMap((kind) => attributes[`gen_ai.usage.${kind}_tokens`] ?? []);
  return spans.map((span) => [pathOf(span), ...tokens(span)].join(' ')).sort();
}

for (const isolation of PLACES) {
  t.test(`${isolation}: events and spans follow the tree of agents`, async (t) => {
    const { vars } = await modelServer(t, {
      middle: replies([call('leaf', { query: 'PRIVATE' }, 'outer')], 'All done.'),
      leaf: replies([call('add', { a: 1, b: 2 }, 'inner')], 'Three'),
    });
    const handle = sup.spawn(middle, { query: 'PRIVATE', vars }, { isolation });
    const [events, ids] = [[], {}];
    for await (const { type, name, data, execution } of handle.events()) {
      ids[execution.name] = execution.id;
      if (type === 'task.event') events.push([name, data]);
    }
    const top = { run: handle.id, parentToolCallId: undefined };
    const below = { run: ids.leaf, parentToolCallId: 'outer' };
    t.strictSame(events, [
      [
        'agent.tool',
        { ...top, phase: 'start', toolCallId: 'outer', tool: 'leaf', input: { query: 'PRIVATE' } },
      ],
      ['agent.tool', { ...below, phase: 'start', toolCallId: 'inner', tool: 'add', input: { a: 1, b: 2 } }],
      ['agent.tool', { ...below, phase: 'end', toolCallId: 'inner', tool: 'add', ok: true, result: '3' }],
      ['agent.text', { ...below, delta: 'Three' }],
      ['agent.tool', { ...top, phase: 'end', toolCallId: 'outer', tool: 'leaf', ok: true, result: 'Three' }],
      ['agent.text', { ...top, delta: 'All d' }],
      ['agent.text', { ...top, delta: 'one.' }],
    ]);
    t.same(Object.keys(ids), ['middle', 'leaf', 'add'], 'no plumbing shows');

    const sub = 'invoke_agent middle > execute_tool leaf > invoke_agent leaf';
    t.same(
      spanPaths(),
      [
        'invoke_agent middle 400 40',
        'invoke_agent middle > chat middle 100 10',
        'invoke_agent middle > chat middle 100 10',
        'invoke_agent middle > execute_tool leaf',
        `${sub} 200 20`,
        `${sub} > chat leaf 100 10`,
        `${sub} > chat leaf 100 10`,
        `${sub} > execute_tool add`,
        `${sub} > execute_tool add > add`,
      ].sort(),
    );
    t.has(spanNamed('invoke_agent leaf').attributes, {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': 'leaf',
      'gen_ai.request.model': 'leaf',
    });
    t.has(spanNamed('chat leaf').attributes, {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai-compatible',
    });
    t.has(spanNamed('execute_tool add').attributes, {
      'gen_ai.tool.name': 'add',
      'gen_ai.tool.call.id': 'inner',
    });
    t.notMatch(inspect(exporter.getFinishedSpans(), { depth: 4 }), /PRIVATE|Three/, 'spans hold no content');
  });
}

t.test('an output is an event as soon as it is accepted', async (t) => {
  const { vars } = await modelServer(
    t,
    replies([emit('sources', 5), emit('sources', ['a'])], `Well.${STALL}`),
  );
  const handle = sup.spawn(reporter, { query: 'go', vars: { ...vars, audience: 'owls' } });
  t.strictSame((await seen(handle, 'agent.output')).data, {
    run: handle.id,
    parentToolCallId: undefined,
    name: 'sources',
    value: ['a'],
  });
  await seen(handle, 'agent.text');
  handle.cancel();
  await until(() =>
    exporter
      .getFinishedSpans()
      .some(({ name, status }) => name === 'chat reporter' && status.code === SpanStatusCode.ERROR),
  );
});

t.test('a failed call is an error span, without the key', async (t) => {
  const { vars } = await modelServer(t, replies({ error: { message: `Bad key ${KEY}` }, status: 401 }));
  await t.rejects(sup.run(leaf, { query: 'go', vars }, { isolation: 'thread' }), {
    code: 'ERR_MODEL_CALL',
    message: /Bad key/,
  });
  for (const name of ['chat leaf', 'invoke_agent leaf']) {
    t.match(spanNamed(name), {
      status: { code: SpanStatusCode.ERROR, message: /Bad key \[redacted\]/ },
      attributes: { 'error.type': 'ERR_MODEL_CALL' },
    });
  }
  t.notMatch(inspect(exporter.getFinishedSpans(), { depth: 5 }), KEY);
});

t.test("a failure's log line does not hold the conversation", async (t) => {
  let log = '';
  const own = await start(t, { logger: pino({ level: 'debug' }, { write: (line) => (log += line) }) });
  const { vars } = await modelServer(
    t,
    replies({ content: 'PRIVATE', toolCalls: [call('add', { a: 1, b: 1 })] }),
  );
  await t.rejects(own.run(leaf, { query: 'PRIVATE', vars }), { code: 'ERR_AGENT_STOPPED' });
  t.match(log, /ERR_AGENT_STOPPED/);
  t.notMatch(log, /PRIVATE/);
});
