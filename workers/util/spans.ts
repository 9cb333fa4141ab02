import type * as Api from '@opentelemetry/api';
import { lazily } from '../../supervisor/base/descriptors.js';

/** Enough of a span to be its child in another thread. */
export interface SpanRef {
  readonly traceId: string;
  readonly spanId: string;
  readonly traceFlags: number;
}

/** One thing that task code did to a span in a worker. The host does the same to a real one. */
export type SpanChange =
  | {
      readonly op: 'start';
      readonly span: SpanRef;
      readonly parentId: string | undefined;
      readonly scope: [name: string, version?: string];
      readonly name: string;
      readonly options: Api.SpanOptions;
    }
  | { readonly op: SpanMethod; readonly spanId: string; readonly args: unknown[] };

export type SpanMethod =
  'setAttributes' | 'addEvent' | 'addLinks' | 'setStatus' | 'updateName' | 'recordException' | 'end';

/** `@opentelemetry/api`, loaded only by those who trace. */
export const otel = lazily<typeof Api>('@opentelemetry/api');

const REGISTRY = Symbol.for('opentelemetry.js.api.1');

/** The API keeps its registry in a global, for its own copies. */
function registeredProvider(): Api.ProxyTracerProvider | undefined {
  return (globalThis as { [REGISTRY]?: { trace?: Api.ProxyTracerProvider } })[REGISTRY]?.trace;
}

/** Whether this thread has a tracer provider. Calls go without spans for as long as the API cannot be loaded. */
export function isTracing(): boolean {
  try {
    return registeredProvider() !== undefined && Boolean(otel());
  } catch {
    return false;
  }
}

let own: { provider: unknown; tracer: Api.Tracer } | undefined;

/** The runtime's tracer, of whichever provider is registered now. */
export function ownTracer(): Api.Tracer {
  const provider = registeredProvider()?.getDelegate();
  if (!own || own.provider !== provider) own = { provider, tracer: otel().trace.getTracer('overtree') };
  return own.tracer;
}

export function spanRef(span: Api.Span): SpanRef {
  const { traceId, spanId, traceFlags } = span.spanContext();
  return { traceId, spanId, traceFlags };
}

/** The span that the running code is under, if any. */
export function activeSpan(): SpanRef | null {
  const span = isTracing() ? otel().trace.getActiveSpan() : undefined;
  return span ? spanRef(span) : null;
}

/** Calls `work` with `span` as the active span. */
export function underSpan(span: SpanRef | Api.Span, work: () => void): void {
  const { context, trace } = otel();
  const active = context.active();
  context.with(
    'spanContext' in span ? trace.setSpan(active, span) : trace.setSpanContext(active, span),
    work,
  );
}
