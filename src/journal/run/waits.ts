import { startTimer } from '../../../supervisor/base/clock.js';
import { LONGEST_TIMER } from '../../../supervisor/base/duration.js';
import type { Timer } from '../../../supervisor/base/timers.js';
import {
  noSignal,
  type Arrival,
  type JournalRequest,
  type Kept,
  type Standing,
  type Wake,
} from '../../extension.js';
import type { SignalRow } from '../store/contents.js';
import { fromBytes, type Values } from '../store/values.js';
import type { Ledger } from './ledger.js';
import type { Timeline } from './timeline.js';

type WaitRequest = JournalRequest & { readonly op: 'wait' };

/** An attempt that has asked to be told of a wake. */
interface Sleeper {
  readonly timeline: Timeline;
  readonly wake: Wake;
  readonly patient: boolean;
  readonly answer: (arrival: Arrival | undefined) => void;
  timer: Timer | undefined;
}

/** The sleeps of one run that this host holds, its waits for signals, and the signals that none has taken. */
export class Waits {
  /** How many signals it has heard of. */
  seen = 0;
  /** By name, oldest first. */
  readonly #unread = new Map<string, SignalRow[]>();
  /** By the call that they are of. */
  readonly #sleepers = new Map<Timeline, Set<Sleeper>>();
  readonly #ending = new Set<Promise<unknown>>();
  #hurried = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly values: Values,
  ) {}

  /** Reads the signals that have been sent since it last did. */
  async refresh(): Promise<void> {
    const { ledger } = this;
    for (const signal of await ledger.read((contents) => contents.signals(ledger.uid, this.seen))) {
      if (signal.number <= this.seen) continue;
      this.seen = signal.number;
      if (ledger.history.taken.has(signal.number)) continue;
      if (!this.#unread.has(signal.name)) this.#unread.set(signal.name, []);
      this.#unread.get(signal.name)!.push(signal);
    }
    this.#review();
  }

  /** Says how a wait of `task` stands, or ends it. Its time counts from the first asking. */
  try(task: string, timeline: Timeline, request: WaitRequest): Promise<Kept | Standing> {
    const answer = this.#try(task, timeline, request).finally(() => this.#ending.delete(answer));
    this.#ending.add(answer);
    return answer;
  }

  /** Resolves when the waits that are being tried have their answers. An attempt that has ended may have left some. */
  tried(): Promise<unknown> {
    return Promise.allSettled(this.#ending);
  }

  /** The date at which `wake` came, if it has. */
  cameAt({ at, signals }: Wake): number | undefined {
    const sent = signals.reduce(
      (first, name) => Math.min(first, this.#unread.get(name)?.[0]!.at ?? Infinity),
      Infinity,
    );
    if (sent < Infinity && sent <= at) return sent;
    return at <= Date.now() ? at : undefined;
  }

  /** How `wake` stands, for the call with that timeline. One that would take it ahead has not come, unless by the date `reached`. */
  standing(timeline: Timeline, wake: Wake, reached = -Infinity): Standing {
    const cameAt = this.cameAt(wake);
    const hasCome = cameAt !== undefined && (cameAt <= reached || !timeline.isAhead(cameAt));
    return hasCome ? { wake, cameAt } : { wake };
  }

  /** Resolves when `wake` has come. One that is `patient` gets nothing if the host would rather that it left. */
  until(timeline: Timeline, wake: Wake, patient: boolean): Promise<Arrival | undefined> {
    return new Promise((resolve) => {
      if (!this.#sleepers.has(timeline)) this.#sleepers.set(timeline, new Set());
      const sleepers = this.#sleepers.get(timeline)!;
      const answer = (arrival: Arrival | undefined): void => (
        sleeper.timer?.close(),
        sleepers.delete(sleeper),
        resolve(arrival)
      );
      const sleeper: Sleeper = { timeline, wake, patient, answer, timer: undefined };
      sleepers.add(sleeper);
      this.#judge(sleeper);
    });
  }

  /** The attempt of the call with that timeline has ended. */
  forget(timeline: Timeline): void {
    for (const { timer } of this.#sleepers.get(timeline) ?? []) timer?.close();
    this.#sleepers.delete(timeline);
    timeline.attemptEnded();
  }

  /** The host is stopping, so no attempt should stay through a wait. */
  hurry(): void {
    this.#hurried = true;
    this.#review();
  }

  async #try(task: string, timeline: Timeline, request: WaitRequest): Promise<Kept | Standing> {
    const { ledger } = this;
    const { path, signal: name, ms, endAs } = request;
    const begun = ledger.history.find(path)?.dueAt;
    const dueAt = begun ?? Date.now() + ms;
    const wake = { at: dueAt, signals: name ? [name] : [] };
    const isDue = Date.now() >= dueAt;
    // One that another host has stored in time may not have been heard of.
    if (isDue && name) await this.refresh();
    const { cameAt } = this.standing(timeline, wake, endAs);
    timeline.mark(path, cameAt);
    if (cameAt === undefined) {
      if (begun === undefined) await ledger.write(path, 'waiting', dueAt === Infinity ? null : dueAt);
      return { wake };
    }
    // A time that has not been stored moves with each asking, so its turn would never come.
    const isFixed = begun !== undefined || cameAt < dueAt;
    // If another wait has taken the signal that woke it, it has a later place in the order.
    if (endAs === undefined || (isFixed && cameAt > endAs)) return { wake, cameAt };

    const kept = await this.#end(task, request, dueAt);
    timeline.mark(path);
    return kept;
  }

  /** With the signal that has come, or else as its time is over. */
  async #end(task: string, { path, signal: name, ms }: WaitRequest, dueAt: number): Promise<Kept> {
    const { ledger, values } = this;
    const signal = name ? this.#take(name, dueAt) : undefined;
    if (signal) {
      const bytes = await ledger.read((contents) => contents.signalValue(ledger.uid, signal.number));
      const value = fromBytes(bytes, `the signal "${name}"`);
      await ledger.write(path, 'ok', signal.number, Buffer.from(bytes));
      return { status: 'ok', value, attempts: 1 };
    }
    const { status, bytes, copy } =
      name === undefined
        ? values.ofOutcome(task, 'ok', undefined)
        : values.ofOutcome(task, 'timeout', noSignal(task, name, ms));
    await ledger.write(path, status, null, bytes);
    return { status, value: copy, attempts: 1 };
  }

  /** A signal that came too late is left for another wait, however late it is that a host looks. */
  #take(name: string, dueAt: number): SignalRow | undefined {
    const unread = this.#unread.get(name);
    if (!unread || unread[0]!.at > dueAt) return undefined;
    if (unread.length === 1) this.#unread.delete(name);
    return unread.shift();
  }

  #review(): void {
    for (const sleepers of this.#sleepers.values()) for (const sleeper of sleepers) this.#judge(sleeper);
  }

  #judge(sleeper: Sleeper): void {
    const { timeline, wake, patient } = sleeper;
    const leftMs = wake.at - Date.now();
    const cameAt = this.cameAt(wake);
    if (cameAt !== undefined) return sleeper.answer({ cameAt, isAhead: timeline.isAhead(cameAt) });
    if (patient && this.#hurried) return sleeper.answer(undefined);
    if (leftMs === Infinity) return;
    sleeper.timer ??= startTimer(Math.min(leftMs, LONGEST_TIMER), () => {
      sleeper.timer = undefined;
      this.#judge(sleeper);
    });
  }
}
