import type * as Api from '@opentelemetry/api';
import { lazily } from './own-files.js';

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

/**
 * The API keeps what is registered in a global, for its own copies. A copy ignores a global that an older copy has
 * made, and the application's may be older or newer than ours. So this file uses the global itself.
 */
export interface Registry {
  /** Of the copy that made it. */
  readonly version: string;
  trace?: Api.TracerProvider & { getDelegate?(): Api.TracerProvider };
  context?: Api.ContextManager;
}

const REGISTRY = Symbol.for('opentelemetry.js.api.1');
const globals = globalThis as { [REGISTRY]?: Registry };

/** This thread's registry. If there is none, it is made as a copy of that `version` would make it. */
export function openRegistry(version: string): Registry {
  return (globals[REGISTRY] ??= { version });
}

/** Whether this thread has a tracer provider. Calls go without spans for as long as the API cannot be loaded. */
export function isTracing(): boolean {
  try {
    return globals[REGISTRY]?.trace !== undefined && Boolean(otel());
  } catch {
    return false;
  }
}

/** The version of the API with which the application traces, if it does. */
export function tracingVersion(): string | undefined {
  return isTracing() ? globals[REGISTRY]!.version : undefined;
}

export function tracerOf(name: string, version?: string): Api.Tracer {
  return (globals[REGISTRY]?.trace ?? otel().trace).getTracer(name, version);
}

let own: { provider: unknown; tracer: Api.Tracer } | undefined;

/** The runtime's tracer, of whichever provider is registered now. */
export function ownTracer(): Api.Tracer {
  const registered = globals[REGISTRY]?.trace;
  const provider = registered?.getDelegate?.() ?? registered;
  if (!own || own.provider !== provider) own = { provider, tracer: tracerOf('overtree') };
  return own.tracer;
}

/** The context manager that is registered. Without one, nothing is ever active. */
export function spanContexts(): Pick<Api.ContextManager, 'active' | 'with'> {
  return globals[REGISTRY]?.context ?? otel().context;
}

export function spanRef(span: Api.Span): SpanRef {
  const { traceId, spanId, traceFlags } = span.spanContext();
  return { traceId, spanId, traceFlags };
}

/** The span that the running code is under, if any. */
export function activeSpan(): SpanRef | null {
  const span = isTracing() ? otel().trace.getSpan(spanContexts().active()) : undefined;
  return span ? spanRef(span) : null;
}

/** Calls `work` with `span` as the active span. */
export function underSpan(span: SpanRef | Api.Span, work: () => void): void {
  const { trace } = otel();
  const context = spanContexts();
  const active = context.active();
  context.with(
    'spanContext' in span ? trace.setSpan(active, span) : trace.setSpanContext(active, span),
    work,
  );
}
