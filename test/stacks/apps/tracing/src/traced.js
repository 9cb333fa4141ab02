import { trace } from '@opentelemetry/api';
import { defineTask } from 'overtree';

const tracer = trace.getTracer('shop');

export const traced = defineTask({
  name: 'traced',
  module: import.meta.url,
  run: () => tracer.startActiveSpan('query', (span) => span.end()),
});
