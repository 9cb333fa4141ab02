import type { Span } from '@opentelemetry/api';
import type { Attempt } from '../../../attempt/attempt.js';
import { otel, spanRef, tracerOf, type SpanChange, type SpanRef } from '../../../util/spans.js';

/** Open spans per worker. A further one is dropped. */
const MOST_OPEN = 10_000;
/** An ended span can still gain children, so its real id is remembered for a while. */
const MOST_REMEMBERED = 20_000;

/** Repeats on the host's tracer what task code does to spans in one worker. */
export class SpanReplay {
  readonly #open = new Map<string, Span>();
  /** By the id that the worker made up. */
  readonly #real = new Map<string, SpanRef>();

  /** The host's span for one that a worker names. An attempt's own span is the same on both sides. */
  realSpan(span: SpanRef): SpanRef {
    return this.#real.get(span.spanId) ?? span;
  }

  /** `attempt` is given for a change to its own span, which is for the host alone to end. */
  apply(change: SpanChange, attempt: Attempt | undefined): void {
    if (change.op === 'start') return this.#start(change);
    const span =
      attempt?.live && change.op !== 'end' ? attempt.job.uplink.openSpan : this.#open.get(change.spanId);
    if (change.op === 'end') this.#open.delete(change.spanId);
    if (span) Reflect.apply(Reflect.get(span, change.op), span, change.args);
  }

  /** The worker has died, with these spans open. */
  close(): void {
    for (const span of this.#open.values()) {
      span
        .setStatus({ code: otel().SpanStatusCode.ERROR, message: 'The worker ended before this span did.' })
        .end();
    }
    this.#open.clear();
  }

  #start({ span, parentId, scope, name, options }: Extract<SpanChange, { op: 'start' }>): void {
    if (this.#open.size >= MOST_OPEN) return;
    const { trace, ROOT_CONTEXT } = otel();
    const parent =
      parentId === undefined
        ? ROOT_CONTEXT
        : trace.setSpanContext(ROOT_CONTEXT, this.realSpan({ ...span, spanId: parentId }));
    const real = tracerOf(...scope).startSpan(name, options, parent);
    this.#open.set(span.spanId, real);
    this.#real.set(span.spanId, spanRef(real));
    if (this.#real.size > MOST_REMEMBERED) this.#real.delete(this.#real.keys().next().value!);
  }
}
