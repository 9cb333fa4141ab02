import { SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import t from 'tap';
import * as ledgers from '../../../fixtures/ledger-actor.js';
import { spins } from '../../../fixtures/stuck.js';
import { code, flaky, script } from '../../../fixtures/tasks.js';
import { traced } from '../../../fixtures/traced.js';
import { next, seen, start, WORKERS } from '../../../support/index.js';
import { heard, lineOf } from '../../../support/stacks.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
t.beforeEach(() => exporter.reset());

const underRequest = (work) =>
  trace.getTracer('test').startActiveSpan('request', (span) => work().finally(() => span.end()));

/** The names from the root of the trace down to `span`. */
function ancestry(span) {
  const parent = exporter
    .getFinishedSpans()
    .find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId);
  const place = span.attributes['overtree.isolation'];
  return [...(parent ? ancestry(parent) : []), place ? `${span.name} ${place}` : span.name];
}

t.test(
  "in-process → thread → process gives one trace with the right parents, the tasks' own spans included",
  async (t) => {
    const sup = await start(t, { classify: { depth: 9 } });
    await underRequest(() => sup.run(traced, { places: ['thread', 'process', 'auto', 'inline'] }));
    const spans = exporter.getFinishedSpans();
    const places = ['inline', 'thread', 'process', 'process', 'inline'];
    t.strictSame(ancestry(spans[0]), [
      'request',
      ...places.flatMap((place, depth) => [`traced ${place}`, `work ${depth}`]),
    ]);
    t.strictSame([spans.length, new Set(spans.map((span) => span.spanContext().traceId)).size], [11, 1]);
    t.equal(
      spans.filter(({ attributes }) => attributes.touched).length,
      5,
      "a body can add to its attempt's span",
    );
    t.match(
      spans.find(({ name }) => name === 'work 2'),
      {
        attributes: { depth: 2, done: true },
        events: [{ name: 'began', attributes: { n: 1 } }],
        instrumentationScope: { name: 'app' },
      },
    );
  },
);

for (const isolation of WORKERS) {
  t.test(
    `${isolation}: a killed attempt's span still ends, as an error, and so do the spans that it left open`,
    async (t) => {
      const sup = await start(t);
      const handle = sup.spawn(traced, { places: [], spin: true }, { isolation });
      await seen(handle, 'spinning');
      handle.cancel();
      await next(sup, 'worker.exit');
      t.match(exporter.getFinishedSpans(), [
        {
          name: 'traced',
          status: { code: SpanStatusCode.ERROR },
          attributes: { 'error.type': 'ERR_TASK_CANCELLED' },
        },
        { name: 'work 0', status: { code: SpanStatusCode.ERROR } },
      ]);
    },
  );
}

t.test("a timeout's span names the worker, and has the stack", async (t) => {
  const sup = await start(t);
  const { worker } = await heard(() => sup.spawn(spins, undefined, { timeout: 50, grace: 50 }).outcome);
  t.match(exporter.getFinishedSpans().at(-1), {
    attributes: {
      'overtree.worker': worker,
      'overtree.pool': 'thread',
      'overtree.task.activity': 'computing',
    },
    events: [{ attributes: { 'exception.stacktrace': lineOf('spins') } }],
  });
});

t.test("each attempt is a span of its own under the caller's", async (t) => {
  const sup = await start(t);
  await underRequest(() => sup.run(flaky, { until: 2 }, { retry: { attempts: 2, backoff: { initial: 0 } } }));
  const attempts = exporter.getFinishedSpans().slice(0, 2);
  t.strictSame(
    attempts.map((span) => [span.attributes['overtree.task.attempt'], span.status.code, ...ancestry(span)]),
    [
      [1, SpanStatusCode.ERROR, 'request', 'flaky inline'],
      [2, SpanStatusCode.UNSET, 'request', 'flaky inline'],
    ],
  );
});

for (const place of WORKERS) {
  t.test(`${place}: an actor's method has a span, between its caller's and its own`, async (t) => {
    const sup = await start(t, { children: [{ id: 'book', actor: ledgers[place] }] });
    const method = `${place}Ledger.traced ${place}`;
    await underRequest(() => sup.actor('book').traced());
    t.strictSame(ancestry(exporter.getFinishedSpans()[0]), ['request', method, 'inside']);
    t.equal(exporter.getFinishedSpans()[1].attributes['overtree.actor.path'], 'book');
    for (const isolation of ['inline', 'thread']) {
      exporter.reset();
      await sup.run(
        script,
        code((ctx) => ctx.actor('book').traced()),
        { isolation },
      );
      t.strictSame(ancestry(exporter.getFinishedSpans()[0]), [`script ${isolation}`, method, 'inside']);
    }
  });
}

t.test("all that a worker does to a span reaches the host's", async (t) => {
  const sup = await start(t);
  const body = async () => {
    const { trace, context } = await import('@opentelemetry/api');
    const span = trace.getTracer('test').startSpan('draft');
    const link = { context: span.spanContext() };
    span.updateName('final').addEvent('step').addLink(link).addLinks([link]).setStatus({ code: 2 });
    span.recordException('oops');
    const active = context.bind(trace.setSpan(context.active(), span), () => trace.getActiveSpan());
    const before = [active() === span, span.isRecording()];
    span.end();
    return [...before, span.isRecording()];
  };
  t.strictSame(await sup.run(script, code(body), { isolation: 'thread' }), [true, true, false]);
  const [{ name, events, links, status }] = exporter.getFinishedSpans();
  t.strictSame(
    [name, events.map(({ name }) => name), links.length, status.code],
    ['final', ['step', 'exception'], 2, SpanStatusCode.ERROR],
  );
});
