/** A tracer provider for workers, which records nothing itself: it tells the host what was done to each span. */
import { AsyncLocalStorage } from 'node:async_hooks';
import type * as Api from '@opentelemetry/api';
import { isTracing, otel, type SpanChange, type SpanMethod, type SpanRef } from '../util/spans.js';
import { ToHost } from '../wire/protocol.js';
import { LENIENTLY, pack } from '../values/values.js';
import type { Server } from './server.js';

type Send = (change: SpanChange) => void;

/** Returns the server's `mirrorSpan`. Does nothing if this worker has a provider already, such as a preload's. */
export function forwardSpans(server: Server): Server['mirrorSpan'] {
  if (isTracing()) return server.mirrorSpan;
  const sender =
    (ticket: number): Send =>
    (change) =>
      server.post(ToHost.Span, ticket, 0, 0, pack(change, LENIENTLY));
  otel().context.setGlobalContextManager(contextManager());
  otel().trace.setGlobalTracerProvider({ getTracer: (name, version) => tracer([name, version], sender(0)) });
  return (span, ticket) => forwardedSpan(span, sender(ticket));
}

function contextManager(): Api.ContextManager {
  const storage = new AsyncLocalStorage<Api.Context>();
  return {
    active: () => storage.getStore() ?? otel().ROOT_CONTEXT,
    with: (context, work, self, ...args) => storage.run(context, () => work.apply(self, args)),
    bind<T>(context: Api.Context, target: T): T {
      if (typeof target !== 'function') return target;
      return function (this: unknown, ...args: unknown[]): unknown {
        return storage.run(context, (): unknown => target.apply(this, args));
      } as T;
    },
    enable() {
      return this;
    },
    disable() {
      return this;
    },
  };
}

function tracer(scope: [string, string?], send: Send): Api.Tracer {
  const { context: contexts, trace, TraceFlags } = otel();
  const startSpan: Api.Tracer['startSpan'] = (name, options = {}, context = contexts.active()) => {
    const parent = options.root ? undefined : trace.getSpanContext(context);
    const { traceId = randomHex(16), traceFlags = TraceFlags.SAMPLED } = parent ?? {};
    const span = { traceId, traceFlags, spanId: randomHex(8) };
    send({
      op: 'start',
      span,
      parentId: parent?.spanId,
      scope,
      name,
      options: { ...options, startTime: options.startTime ?? wallClock() },
    });
    return forwardedSpan(span, send);
  };
  return {
    startSpan,
    startActiveSpan(name: string, ...rest: unknown[]) {
      const work = rest.pop() as (span: Api.Span) => unknown;
      const [options, context = contexts.active()] = rest as [Api.SpanOptions?, Api.Context?];
      const span = startSpan(name, options, context);
      return contexts.with(trace.setSpan(context, span), work, undefined, span);
    },
  };
}

/** The host hears of each change a little later, so times are taken here. */
function wallClock(): number {
  return performance.timeOrigin + performance.now();
}

function forwardedSpan(ref: SpanRef, send: Send): Api.Span {
  let ended = false;
  const forward = (op: SpanMethod, ...args: unknown[]): Api.Span => {
    if (!ended) send({ op, spanId: ref.spanId, args });
    return span;
  };
  const span: Api.Span = {
    spanContext: () => ref,
    isRecording: () => !ended,
    setAttribute: (key, value) => forward('setAttributes', { [key]: value }),
    setAttributes: (attributes) => forward('setAttributes', attributes),
    addEvent: (name, attributes, time) => forward('addEvent', name, attributes, time),
    addLink: (link) => forward('addLinks', [link]),
    addLinks: (links) => forward('addLinks', links),
    setStatus: (status) => forward('setStatus', status),
    updateName: (name) => forward('updateName', name),
    recordException: (exception, time = wallClock()) => void forward('recordException', exception, time),
    end(time = wallClock()) {
      forward('end', time);
      ended = true;
    },
  };
  return span;
}

/** Through the global, which is loaded on first use. An import would cost every worker milliseconds. */
function randomHex(bytes: number): string {
  return crypto.getRandomValues(Buffer.alloc(bytes)).toString('hex');
}
