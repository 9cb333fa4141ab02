import { ignore } from '../../../supervisor/base/deferred.js';
import type { Attempt } from '../../../workers/attempt/attempt.js';
import type { Job, JobStreams } from '../../../workers/attempt/job.js';
import type { Flow, Sink, Source } from '../../../workers/values/streams.js';

/** Joins one call's streams to its present attempt. To its caller, it is the source of the output, across retries. */
export class CallStreams implements JobStreams, Source {
  /** Set once an item has gone out or an input has been read, which no retry could take back. */
  committed = false;
  /** The caller's. */
  #sink: Sink | undefined;
  /** The attempt's, while it waits for the caller to open it. */
  #output: Source | undefined;
  #flow: Flow | undefined;
  /** Those that a worker has opened. */
  #inputs: { readonly sink: Sink; readonly flow: Flow }[] = [];

  constructor(
    private readonly call: Pick<Job, 'packed' | 'policy'> & { readonly attempt: Attempt | undefined },
  ) {}

  commit(): void {
    this.committed = true;
  }

  open(sink: Sink): Flow {
    this.#sink = sink;
    if (this.#output) this.connect(this.#output);
    return { credit: (items) => this.#flow?.credit(items), close: ignore };
  }

  connect(output: Source): void {
    const sink = this.#sink;
    this.#output = sink ? undefined : output;
    if (!sink) return;
    // An output ends by itself only when an item cannot go on. Otherwise the attempt has ended first.
    const end = (error?: Error): void => error && this.call.attempt?.stop('error', error);
    const item = (value: unknown): number => {
      const size = sink.item(value);
      this.committed = true;
      this.call.attempt?.yielded();
      return size;
    };
    this.#flow = output.open({ item, mark: () => sink.mark(), end }, this.call.policy.highWaterMark);
  }

  /** Its attempt has been judged, so any item that is still on its way came too late. */
  closeOutput(): void {
    this.#flow?.close();
    this.#flow = this.#output = undefined;
  }

  input(index: number): Source | undefined {
    const source = this.call.packed.streams?.[index];
    const open = (sink: Sink): Flow => {
      const flow = source!.open(sink, this.call.policy.highWaterMark);
      this.committed = true;
      this.#inputs.push({ sink, flow });
      return flow;
    };
    return source && { open };
  }

  /** A source that is closed ends as if it had no more, so the reader is given the `reason` first. */
  closeInputs(reason: () => Error): void {
    for (const { sink, flow } of this.#inputs.splice(0)) {
      sink.end(reason());
      flow.close();
    }
  }
}
