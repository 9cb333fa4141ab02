import { now } from '../../../supervisor/base/clock.js';
import { toError } from '../../../supervisor/base/errors.js';
import { adopt, beforeCrossing, type Adoption, type LogRecord, type Observer } from '../../extension.js';
import type { Execution, Outcome, Status, Supervisor, Task, TaskEvent } from '../../index.js';
import { MOST_BYTES, open } from '../stored/envelope.js';
import { nodeLost, tooLarge, unknownTask } from '../errors.js';
import type { Correspondence } from '../letters/correspondence.js';
import type { ToCaller, ToNode } from '../letters/protocol.js';
import { encodeLeniently, encodeResult, sizeOf, type Encoded } from '../../shared/stored/values.js';

/** What a node runs jobs with. */
export interface NodeContext {
  readonly id: string;
  readonly sup: Supervisor;
  /** By name. Nothing else is ever run. */
  readonly tasks: ReadonlyMap<string, Task>;
  /** A job has begun to wait for a worker. */
  waitBegan(): void;
  /** It has started, or never will. */
  waitEnded(): void;
}

/** What BullMQ hands over. */
export interface Offer {
  readonly id?: string;
  readonly name: string;
  readonly data: unknown;
}

/** Of a job that is claimed ahead: resolves when it has a place, or to false if it has waited too long for one. */
export type Turn = Promise<boolean>;

const FINAL_CODES = ['ERR_INVALID_OUTPUT', 'ERR_NOT_CLONEABLE'];

/**
 * One job on a node, from its claim until its code has stopped. It reports to the caller all the way.
 *
 *     claimed → (granted) → running → (abandoned) → over
 *        └──────────┴───────────────────────────────┘
 */
export class ClaimedJob implements Observer {
  state: 'claimed' | 'granted' | 'running' | 'abandoned' | 'over' = 'claimed';
  execution: Execution | undefined;
  /** NaN until the body starts. */
  startedAt = NaN;
  #adoption: Adoption | undefined;
  #hasPlace: boolean;
  #watched = false;
  #dropped = 0;
  /** Why the node, and not the caller, stopped it. */
  #interruption = 'was stopped before the task had finished';

  /** @param onChange Called when it becomes `abandoned` or `over`. */
  constructor(
    private readonly node: NodeContext,
    private readonly correspondence: Correspondence<ToNode, ToCaller>,
    private readonly claim: number,
    private readonly offer: Offer,
    turn: Turn | undefined,
    private readonly onChange: () => void,
  ) {
    this.#hasPlace = turn === undefined;
    void turn?.then((hasPlace) => {
      this.#hasPlace = hasPlace;
      if (!hasPlace) this.withdraw();
      else if (this.state === 'granted') this.#run();
    });
    correspondence.send(['claim', claim, offer.id!]);
  }

  /** The caller lets it start. */
  start(watched: boolean): void {
    this.state = 'granted';
    this.#watched = watched;
    this.node.waitBegan();
    if (this.#hasPlace) this.#run();
  }

  /** The caller does not want it. */
  skip(): void {
    this.#finish();
  }

  abort(reason: Error): void {
    if (this.state === 'granted') this.#finish('gone');
    else this.#adoption?.stop(reason);
  }

  /** Gives it back if it has not been run. */
  withdraw(): void {
    if (this.state === 'claimed' || this.state === 'granted') this.#finish('withdrawn');
  }

  /** The node cannot see it through. `what` continues a sentence that begins with the node. */
  interrupt(what: string): void {
    this.withdraw();
    this.#interruption = what;
    this.abort(new Error(`Node ${this.node.id} ${what}.`));
  }

  /** Call once it has been released, and from time to time while it is abandoned. */
  review(): void {
    if (this.state === 'over') return;
    if (!this.#adoption?.abandoned) return this.#finish('gone');
    if (this.state === 'abandoned') return;
    this.state = 'abandoned';
    this.correspondence.send(['abandoned', this.claim]);
    this.onChange();
  }

  // What the supervisor tells it.

  started(): void {
    this.startedAt = now();
    this.correspondence.send(['started', this.claim]);
    // Only now, so that the news of a short task's start waits for that of its end.
    this.node.waitEnded();
  }

  event(event: TaskEvent): void {
    const isLifecycle = event.type === 'task.start' || event.type === 'task.end';
    // The caller announces the task's own start and end.
    if (isLifecycle && event.execution.id === this.execution?.id) return;
    const isRoutine = event.type === 'task.start' || (event.type === 'task.end' && !event.outcome.error);
    if (this.#watched || !isRoutine) this.#forward('event', event);
  }

  logged(record: LogRecord): void {
    this.#forward('log', beforeCrossing(record));
  }

  annotated(fields: object): void {
    this.#forward('fields', fields);
  }

  settled({ status, value, error }: Outcome): void {
    const { name } = this.offer;
    if (Number.isNaN(this.startedAt)) this.node.waitEnded();
    if (status === 'rejected' && error.code === 'ERR_STOPPED') return this.#finish('withdrawn');
    // A caller that cancelled it has its own verdict already.
    if (status === 'cancelled')
      return this.#report(
        'crashed',
        encodeLeniently(nodeLost(name, this.node.id, this.#interruption)),
        false,
      );
    try {
      const encoded = error ? encodeLeniently(error) : encodeResult(name, value);
      const bytes = sizeOf(encoded);
      if (bytes > MOST_BYTES) throw tooLarge(name, error ? 'error' : 'result', bytes, MOST_BYTES);
      this.#report(status, encoded, status === 'rejected' || isBadOutput(name, error));
    } catch (unsendable) {
      this.#report('error', encodeLeniently(unsendable), true);
    }
  }

  #run(): void {
    const { id, sup, tasks } = this.node;
    const { name, data } = this.offer;
    this.state = 'running';
    try {
      const { input, policy, brief } = open(name, data);
      const task = tasks.get(name);
      if (!task) throw unknownTask(name, id, [...tasks.keys()]);
      this.execution = brief.execution;
      this.#adoption = adopt(sup, task, input, policy, brief, this);
    } catch (error) {
      this.node.waitEnded();
      this.#report('rejected', encodeLeniently(toError(error)), true);
      return this.#finish('gone');
    }
    this.#adoption.whenReleased(() => this.review());
  }

  #forward(type: 'event' | 'log' | 'fields', value: unknown): void {
    const encoded = this.correspondence.full ? undefined : encodeLeniently(value);
    if (encoded === undefined || sizeOf(encoded) > MOST_BYTES) this.#dropped++;
    else this.correspondence.send([type, this.claim, encoded]);
  }

  #report(status: Status, value: Encoded, final: boolean): void {
    if (this.#dropped > 0) this.correspondence.send(['dropped', this.claim, this.#dropped]);
    this.correspondence.send(['ended', this.claim, status, value, final]);
  }

  #finish(word?: 'gone' | 'withdrawn'): void {
    if (this.state === 'granted') this.node.waitEnded();
    this.state = 'over';
    if (word) this.correspondence.send([word, this.claim]);
    this.onChange();
  }
}

/** The same error from a child is something that the body threw, which a retry might mend. */
function isBadOutput(
  task: string,
  error: (Error & { code?: string; task?: string; limit?: string }) | undefined,
): boolean {
  return error?.task === task && (FINAL_CODES.includes(error.code ?? '') || error.limit === 'maxResultMb');
}
