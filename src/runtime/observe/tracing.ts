import type { Attributes, Context, Span } from '@opentelemetry/api';
import { messageOf, SupervisorError, textOf } from '../../../supervisor/base/errors.js';
import type { Definition } from '../../../workers/task/definition.js';
import type { Place, Seat, Status } from '../../../workers/task/execution.js';
import { otel, ownTracer, spanContexts, spanRef, type SpanRef } from '../../../workers/util/spans.js';

interface Whereabouts {
  readonly isolation: Place;
  readonly pool: string | undefined;
  /** The path of the actor whose method it is, if it is one. */
  readonly actor: string | undefined;
}

/** The spans of one call: one for each attempt, from when it is queued. Made only if there is a tracer provider. */
export class Trace {
  /** The present attempt's. */
  span: Span | undefined = undefined;
  /** That span, or before there is one the caller's. Plumbing has no span, and so hands its caller's on. */
  ref: SpanRef | null;
  readonly #parent: Context;

  /** @param under The caller's span, if the caller is in another thread. */
  constructor(
    under: SpanRef | null | undefined,
    parent: Trace | undefined,
    private readonly where: Whereabouts,
  ) {
    const { trace, ROOT_CONTEXT } = otel();
    const active = under === undefined ? spanContexts().active() : ROOT_CONTEXT;
    // Without a context manager nothing is ever active, but a child still knows its parent.
    const here = trace.getSpanContext(active);
    const ref = under ?? (here ? undefined : parent?.ref);
    this.#parent = ref ? trace.setSpanContext(active, ref) : active;
    this.ref = ref ?? here ?? null;
  }

  begin(task: Definition, id: string, attempt: number): void {
    const { isolation, pool, actor } = this.where;
    const named = task.traits.span;
    const { name } = task.address;
    const attributes: Attributes = {
      'overtree.task.name': name,
      'overtree.task.id': id,
      'overtree.task.attempt': attempt,
      'overtree.isolation': isolation,
      'overtree.pool': pool,
    };
    if (actor !== undefined) attributes['overtree.actor.path'] = actor;
    if (named) Object.assign(attributes, named.attributes);
    this.span = ownTracer().startSpan(named?.name ?? name, { attributes }, this.#parent);
    this.ref = spanRef(this.span);
  }

  started(waitMs: number, seat: Seat | undefined): void {
    if (seat) this.span?.setAttributes({ 'overtree.worker': seat.worker, 'overtree.pool': seat.pool });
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
      if (error instanceof SupervisorError && error.activity)
        span.setAttribute('overtree.task.activity', error.activity);
      span.recordException({ name: type, message: messageOf(error), stack: textOf(error, 'stack') });
      span.setStatus({ code: otel().SpanStatusCode.ERROR, message: messageOf(error) });
    }
    span.end();
  }
}
