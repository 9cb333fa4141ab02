import { trace } from '@opentelemetry/api';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { createSupervisor } from 'overtree';
import { exercise } from '../exercise.cjs';
import * as tasks from './tasks.js';
import { traced } from './traced.js';

const spans = [];
const processor = {
  onStart() {},
  onEnd: (span) => spans.push(span),
  async forceFlush() {},
  async shutdown() {},
};
// Older versions know only the first option, and newer ones only the second.
await new NodeSDK({
  spanProcessor: processor,
  spanProcessors: [processor],
  autoDetectResources: false,
}).start();

const sup = await createSupervisor({ logger: false });
await trace.getTracer('shop').startActiveSpan('request', async (span) => {
  for (const isolation of ['inline', 'thread', 'process']) await sup.run(traced, undefined, { isolation });
  span.end();
});

const byId = new Map(spans.map((span) => [span.spanContext().spanId, span]));
const pathOf = (span) =>
  span ? [...pathOf(byId.get(span.parentSpanId ?? span.parentSpanContext?.spanId)), span.name] : [];
for (const span of spans) if (span.name === 'query') console.log(pathOf(span).join(' > '));
console.log(await exercise(sup, tasks));
