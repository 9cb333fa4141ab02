import { deferred, ignore, type Deferred } from '../../supervisor/base/deferred.js';
import { boolean, invalidOption, limit, parseOptions } from '../../supervisor/base/options.js';
import { Stint } from '../../supervisor/base/stint.js';
import { submit, type Control, type Dispatcher } from './dispatch.js';
import type { Outcome } from '../task/execution.js';
import { cancelled } from '../task/errors.js';
import { CALL_RULES, type CallOptions, type CallPolicy } from '../task/policy.js';
import { cancelAll } from '../util/cancel-all.js';
import { follow, unfollow } from '../util/signals.js';
import { NumberMap } from '../util/number-map.js';
import { definitionOf, type Definition } from '../task/definition.js';

/** The call options apply to each item. */
export interface MapOptions<Input = unknown> extends CallOptions<Input> {
  /** Items in progress at once. Default: what keeps the workers busy, or 32 in a run. */
  concurrency?: number;
  /** Yield in the items' order, not as they finish. Default true. */
  ordered?: boolean;
  /** Throw the first error and cancel the rest. Default false. */
  failFast?: boolean;
}

export type MapOutcome<Input = unknown, Value = unknown> = Outcome<Value> & {
  readonly index: number;
  readonly input: Input;
};

/** Nothing runs until it is iterated, and it can be iterated once. Leaving early cancels the rest. */
export interface Mapping<Input = unknown, Value = unknown> extends AsyncIterable<MapOutcome<Input, Value>> {
  toArray(): Promise<MapOutcome<Input, Value>[]>;
}

const RULES = { ...CALL_RULES, concurrency: limit(1), ordered: boolean, failFast: boolean };

/** Items pulled but not yet yielded, as a multiple of the concurrency. It lets others pass a slow one. */
const WINDOW = 4;
/** In a run the default cannot follow the workers, as a replay has to pull the same items as the first time. */
const IN_A_RUN = 32;

type Source = Iterable<unknown> | AsyncIterable<unknown>;

/** `owner` is aborted when the task that is mapping ends or is told to stop. */
export function map(
  dispatcher: Dispatcher,
  task: unknown,
  items: Source,
  options: unknown,
  owner?: AbortSignal,
): Mapping {
  const definition = definitionOf(task);
  const { concurrency, ordered = true, failFast = false, ...policy } = parseOptions(RULES, options);
  if (!(Symbol.iterator in Object(items) || Symbol.asyncIterator in Object(items))) {
    throw invalidOption('items', 'an iterable or an async iterable', items);
  }
  const plan = {
    concurrency: dispatcher.serial ? 1 : (concurrency ?? (dispatcher.replay && IN_A_RUN)),
    ordered,
    failFast,
    policy,
    owner,
  };
  const outcomes = new Fanout(dispatcher, definition, items, plan).outcomes();
  return {
    [Symbol.asyncIterator]: () => outcomes,
    async toArray() {
      const all: MapOutcome[] = [];
      for await (const outcome of outcomes) all.push(outcome);
      return all;
    },
  };
}

interface Plan {
  readonly concurrency: number | undefined;
  readonly ordered: boolean;
  readonly failFast: boolean;
  readonly policy: CallPolicy;
  readonly owner: AbortSignal | undefined;
}

/** A producer that pulls and submits while there is room, and a consumer that yields what has finished. */
class Fanout {
  readonly #running = new NumberMap<Control>();
  /** By the position at which each is to be yielded. */
  readonly #finished = new NumberMap<MapOutcome>();
  #pulled = 0;
  #settled = 0;
  #yielded = 0;
  #width = 1;
  /** Nothing more will be pulled. */
  #ended = false;
  #failure: { error: unknown } | undefined;
  /** The producer is letting the event loop turn. */
  #resting = false;
  /** Set if it was cancelled before the source had ended, until an item's outcome says so. */
  #cutShort: Error | undefined;
  #changed: Deferred<void> | undefined;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly task: Definition,
    private readonly items: Source,
    private readonly plan: Plan,
  ) {}

  async *outcomes(): AsyncGenerator<MapOutcome, void> {
    const signals = [this.plan.policy.signal, this.plan.owner].filter((signal) => signal !== undefined);
    for (const signal of signals) {
      if (signal.aborted) this.cancel(signal.reason);
      else follow(signal, this);
    }
    void this.#produce();
    // The loop's body may take any time, so the clock is read after each.
    const stint = new Stint(1);
    try {
      while (!this.#failure) {
        const outcome = this.#finished.get(this.#yielded);
        if (outcome) {
          this.#finished.delete(this.#yielded++);
          this.#wake();
          yield outcome;
          if (stint.spent()) await this.#pause(stint);
        } else if (!this.#ended || this.#yielded < this.#pulled) await this.#change();
        else if (this.#cutShort) throw this.#cutShort;
        else return;
      }
      throw this.#failure.error;
    } finally {
      for (const signal of signals) unfollow(signal, this);
      this.cancel(new Error('The map() that it belongs to has ended.'));
    }
  }

  condemn(reason: unknown): void {
    this.cancel(reason);
  }

  /** Pulls no more, and cancels what has been pulled. */
  cancel(reason: unknown): void {
    if (!this.#ended) this.#cutShort = cancelled(this.task.address.name, reason);
    this.#ended = true;
    void cancelAll([...this.#running.values()], reason);
    this.#wake();
  }

  async #produce(): Promise<void> {
    let source: Iterator<unknown> | AsyncIterator<unknown> | undefined;
    try {
      const { items } = this;
      const isAsync = Symbol.asyncIterator in Object(items);
      const iterator = isAsync
        ? (items as AsyncIterable<unknown>)[Symbol.asyncIterator]()
        : (items as Iterable<unknown>)[Symbol.iterator]();
      source = iterator;
      const pull = isAsync && this.dispatcher.replay?.awaiting(() => iterator.next());
      // It may never run out of room: the `concurrency` may be wide, or every item refused at once.
      const stint = new Stint();
      while (!this.#ended) {
        if (this.#resting || !this.#hasRoom()) {
          await this.#change();
          continue;
        }
        const pulled = pull ? pull() : iterator.next();
        const next = (isAsync ? await pulled : pulled) as IteratorResult<unknown>;
        if (next.done) source = undefined;
        else if (!this.#ended) this.#submit(next.value);
        this.#ended ||= next.done === true;
        if (stint.spent()) void this.#rest(stint);
      }
    } catch (error) {
      this.#fail(error);
    }
    this.#wake();
    await (async () => source?.return?.())().catch(ignore);
  }

  /** The producer does not await this, so that it can close the source as soon as the map ends. */
  async #rest(stint: Stint): Promise<void> {
    this.#resting = true;
    await this.#pause(stint);
    this.#resting = false;
    this.#wake();
  }

  #pause(stint: Stint): Promise<void> {
    const pause = stint.rest();
    this.dispatcher.replay?.holdFor(pause);
    return pause;
  }

  #hasRoom(): boolean {
    const concurrency = this.plan.concurrency ?? this.#width;
    return this.#pulled - this.#settled < concurrency && this.#pulled - this.#yielded < concurrency * WINDOW;
  }

  #submit(input: unknown): void {
    const index = this.#pulled++;
    const settledBefore = this.#settled;
    const call: Control = submit(this.dispatcher, this.task, input, this.plan.policy, {
      started: () => {
        if (call.width > this.#width) this.#wake();
        this.#width = call.width;
      },
      settled: (outcome) => {
        this.#running.delete(index);
        this.#finished.add(this.plan.ordered ? index : this.#settled, { ...outcome, index, input });
        this.#settled++;
        if (outcome.status === 'cancelled') this.#cutShort = undefined;
        if (outcome.error && this.plan.failFast) this.#fail(outcome.error);
        this.#wake();
      },
    });
    if (this.#settled === settledBefore) this.#running.add(index, call);
    this.#width = call.width || this.#width;
  }

  #fail(error: unknown): void {
    if (this.#failure) return;
    this.#failure = { error };
    this.cancel(error);
  }

  #change(): Promise<void> {
    return (this.#changed ??= deferred()).promise;
  }

  #wake(): void {
    this.#changed?.resolve();
    this.#changed = undefined;
  }
}
