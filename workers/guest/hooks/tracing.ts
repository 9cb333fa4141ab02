/** A tracer provider for workers, which records nothing itself: it tells the host what was done to each span. */
import { AsyncLocalStorage } from 'node:async_hooks';
import type * as Api from '@opentelemetry/api';
import {
  isTracing,
  openRegistry,
  otel,
  spanContexts,
  type SpanMethod,
  type SpanRef,
} from '../../util/spans.js';
import type { ToHost } from '../../wire/to-host.js';

/**
 * Returns a function that makes a stand-in for the span that the host has opened for a ticket. Does nothing if this
 * worker has a provider already, such as a preload's. `version` is that of the host's API, which tasks will import too.
 */
export function forwardSpans(
  toHost: ToHost,
  version: string,
): ((span: SpanRef, ticket: number) => Api.Span) | undefined {
  if (isTracing()) return undefined;
  // Tracers that were made before now wait on this proxy.
  const proxy = otel().trace.getTracerProvider() as Api.ProxyTracerProvider;
  proxy.setDelegate({ getTracer: (name, ofScope) => tracer([name, ofScope], toHost) });
  const registry = openRegistry(version);
  registry.context ??= contextManager();
  registry.trace = proxy;
  return (span, ticket) => new ForwardedSpan(span, toHost, ticket);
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

function tracer(scope: [string, string?], toHost: ToHost): Api.Tracer {
  const { trace, TraceFlags } = otel();
  const contexts = spanContexts();
  const startSpan: Api.Tracer['startSpan'] = (name, options = {}, context = contexts.active()) => {
    const parent = options.root ? undefined : trace.getSpanContext(context);
    const { traceId = randomHex(16), traceFlags = TraceFlags.SAMPLED } = parent ?? {};
    const span = { traceId, traceFlags, spanId: randomHex(8) };
    toHost.span(0, {
      op: 'start',
      span,
      parentId: parent?.spanId,
      scope,
      name,
      options: { ...options, startTime: options.startTime ?? wallClock() },
    });
    return new ForwardedSpan(span, toHost, 0);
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

class ForwardedSpan implements Api.Span {
  #ended = false;

  /** @param ticket That of the attempt whose own span it is, or 0. */
  constructor(
    private readonly ref: SpanRef,
    private readonly toHost: ToHost,
    private readonly ticket: number,
  ) {}

  spanContext(): SpanRef {
    return this.ref;
  }

  isRecording(): boolean {
    return !this.#ended;
  }

  setAttribute(key: string, value: unknown): this {
    return this.#forward('setAttributes', { [key]: value });
  }

  setAttributes(attributes: unknown): this {
    return this.#forward('setAttributes', attributes);
  }

  addEvent(name: string, attributes?: unknown, time?: unknown): this {
    return this.#forward('addEvent', name, attributes, time);
  }

  addLink(link: Api.Link): this {
    return this.#forward('addLinks', [link]);
  }

  addLinks(links: Api.Link[]): this {
    return this.#forward('addLinks', links);
  }

  setStatus(status: Api.SpanStatus): this {
    return this.#forward('setStatus', status);
  }

  updateName(name: string): this {
    return this.#forward('updateName', name);
  }

  recordException(exception: Api.Exception, time: Api.TimeInput = wallClock()): void {
    this.#forward('recordException', exception, time);
  }

  end(time: Api.TimeInput = wallClock()): void {
    this.#forward('end', time);
    this.#ended = true;
  }

  #forward(op: SpanMethod, ...args: unknown[]): this {
    if (!this.#ended) this.toHost.span(this.ticket, { op, spanId: this.ref.spanId, args });
    return this;
  }
}

/** Through the global, which is loaded on first use. An import would cost every worker milliseconds. */
function randomHex(bytes: number): string {
  return crypto.getRandomValues(Buffer.alloc(bytes)).toString('hex');
}
