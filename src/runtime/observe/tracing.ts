import type { Context, Span } from '@opentelemetry/api';
import { messageOf, textOf } from '../../../supervisor/base/errors.js';
import type { Status } from '../../../workers/task/execution.js';
import { otel, spanRef, type SpanRef } from '../../../workers/util/spans.js';
import type { Call } from '../call/call.js';

/** The spans of one call: one for each attempt, from when it is queued. Made only if there is a tracer provider. */
export class Trace {
  /** The present attempt's. */
  span: Span | undefined;
  ref: SpanRef | null = null;
  readonly #parent: Context;

  /** @param under The caller's span, if the caller is in another thread. */
  constructor(under: SpanRef | null | undefined, parent: Trace | undefined) {
    const { context, trace, ROOT_CONTEXT } = otel();
    const active = under === undefined ? context.active() : ROOT_CONTEXT;
    // Without a context manager nothing is ever active, but a child still knows its parent.
    const ref = under ?? (trace.getSpan(active) ? undefined : parent?.ref);
    this.#parent = ref ? trace.setSpanContext(active, ref) : active;
  }

  begin({ task, execution, attempt, route }: Call): void {
    const { span: named, hidden } = task.traits;
    const { trace } = otel();
    // Plumbing has no span, but hands its caller's on.
    if (hidden) return void (this.ref = trace.getSpanContext(this.#parent) ?? null);
    const attributes = {
      'overtree.task.name': execution.name,
      'overtree.task.id': execution.id,
      'overtree.task.attempt': attempt,
      'overtree.isolation': route.executor.isolation,
      'overtree.pool': route.verdict.pool,
      ...named?.attributes,
    };
    this.span = trace
      .getTracer('overtree')
      .startSpan(named?.name ?? execution.name, { attributes }, this.#parent);
    this.ref = spanRef(this.span);
  }

  started(waitMs: number): void {
    this.span?.setAttribute('overtree.task.wait_ms', Math.max(0, waitMs));
  }

  end(status: Status, error: Error | undefined): void {
    const { span } = this;
    if (!span) return;
    this.span = undefined;
    span.setAttribute('overtree.task.status', status);
    if (error) {
      const type = textOf(error, 'code') ?? textOf(error, 'name') ?? 'Error';
      span.setAttribute('error.type', type);
      span.recordException({ name: type, message: messageOf(error), stack: textOf(error, 'stack') });
      span.setStatus({ code: otel().SpanStatusCode.ERROR, message: messageOf(error) });
    }
    span.end();
  }
}
