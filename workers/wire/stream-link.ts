import { toError } from '../../supervisor/base/errors.js';
import { NumberMap } from '../util/number-map.js';
import { OUTPUT, type Flow, type Sink, type Source, type Window } from '../values/streams.js';
import { lendAs, NOTHING, pack, Sealed, unpack, type Crossing, type Packed } from '../values/values.js';

/** The first three go from the reader to the writer. */
export const enum StreamStep {
  Open,
  Credit,
  Close,
  Item,
  Mark,
  End,
}

/** Writes a frame, and has no need of `body` afterwards. The reader has chosen the `channel`'s number. */
export type SendStep = (step: StreamStep, channel: number, count: number, body: Packed) => void;

/** Streams belong to an attempt, which is known by its ticket, or to a call that a worker has asked for, by its request. */
export type StreamOwner = 'ticket' | 'request';

/** The stream at this end with that `index`, and the name of the task that it is to or from. */
export type FindStream = (
  owner: StreamOwner,
  number: number,
  index: number,
) => { readonly task: string; readonly source: Source | undefined } | undefined;

type Opening = [owner: StreamOwner, number: number, index: number, window: Window];

/** Carries streams between a worker and the host, in both directions. Each end has one, and they are alike. */
export class StreamLink {
  /** By channel: the readers at this end, and the writers. */
  readonly #sinks = new NumberMap<Sink>();
  readonly #flows = new NumberMap<Flow>();
  #lastChannel = 0;
  #lost: Error | undefined;

  constructor(
    private readonly send: SendStep,
    private readonly find: FindStream,
    private readonly crossing: () => Crossing,
  ) {}

  /** A stream at the other end. */
  source(owner: StreamOwner, number: number, index: number): Source {
    return { open: (sink, window) => this.#open(sink, [owner, number, index, window]) };
  }

  /** `body` is good until this returns. */
  receive(step: StreamStep, channel: number, count: number, body: Packed): void {
    switch (step) {
      case StreamStep.Item:
        return this.#item(channel, body);
      case StreamStep.Mark:
        return this.#sinks.get(channel)?.mark();
      case StreamStep.Credit:
        return this.#flows.get(channel)?.credit(count);
      case StreamStep.Open:
        return this.#opened(channel, ...(unpack(body) as Opening));
      case StreamStep.Close:
        return take(this.#flows, channel)?.close();
      case StreamStep.End:
        return take(this.#sinks, channel)?.end(unpack(body) as Error | undefined);
    }
  }

  /** The other end has died. */
  close(reason: Error): void {
    this.#lost = reason;
    for (const sink of this.#sinks.values()) sink.end(reason);
    for (const flow of this.#flows.values()) flow.close();
  }

  #open(sink: Sink, opening: Opening): Flow {
    const channel = ++this.#lastChannel;
    if (this.#lost) sink.end(this.#lost);
    this.#sinks.add(channel, sink);
    this.#say(StreamStep.Open, channel, opening);
    return {
      credit: (items) => this.send(StreamStep.Credit, channel, items, NOTHING),
      close: () => take(this.#sinks, channel) && this.#say(StreamStep.Close, channel),
    };
  }

  #item(channel: number, body: Packed): void {
    try {
      this.#sinks.get(channel)?.item(new Sealed(body));
    } catch (thrown) {
      // It has reached the host, and cannot go on to where it is read.
      take(this.#sinks, channel)?.end(toError(thrown));
      this.#say(StreamStep.Close, channel);
    }
  }

  #opened(channel: number, ...[owner, number, index, window]: Opening): void {
    const { task = '', source } = this.find(owner, number, index) ?? {};
    // The outcome of a call whose output is missing is on its way.
    if (!source && index === OUTPUT) return;
    if (!source)
      return this.#say(StreamStep.End, channel, new Error('The call that this stream belongs to has ended.'));
    let open = true;
    const flow = source.open(
      {
        item: (value) => {
          const packed = lendAs(task, 'item', value, this.crossing());
          if (open) this.send(StreamStep.Item, channel, 0, packed);
          if (!(value instanceof Sealed)) packed.release();
          return packed.size;
        },
        mark: () => open && this.#say(StreamStep.Mark, channel),
        end: (error) => {
          if (open) this.#say(StreamStep.End, channel, error);
          open = false;
          this.#flows.delete(channel);
        },
      },
      window,
    );
    if (open)
      this.#flows.add(channel, {
        credit: (items) => flow.credit(items),
        close: () => ((open = false), flow.close()),
      });
  }

  #say(step: StreamStep, channel: number, value?: unknown): void {
    const body = pack(value);
    this.send(step, channel, 0, body);
    body.release();
  }
}

function take<Value>(map: NumberMap<Value>, channel: number): Value | undefined {
  const value = map.get(channel);
  map.delete(channel);
  return value;
}
