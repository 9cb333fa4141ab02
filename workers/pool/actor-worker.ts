import type { Attempt } from '../attempt/attempt.js';
import type { Packed } from '../values/values.js';
import { LAST_TICKET } from '../wire/gate.js';
import { usableCpus } from './cpus.js';
import type { TaskStats } from './worker/measures/task-stats.js';
import type { Worker } from './worker/worker.js';

/** Told of the worker in a pool that an actor has to itself. */
export interface ActorListener {
  /** The actor has been created. */
  serving(worker: ActorWorker): void;
  /** Its worker has ended a call, or given one back. */
  changed(): void;
  /** How many calls are waiting to be sent to it. */
  queued(): number;
}

/** The worker of one incarnation of an actor, as a place to send its method calls. They are tickets like any other. */
export class ActorWorker {
  constructor(private readonly worker: Worker) {}

  /** Whether the actor is still there. */
  get serving(): boolean {
    return this.worker.alive && this.worker.tickets.resident?.live === true;
  }

  /** Whether it is to be replaced, as it holds code that could not be stopped. */
  get unfit(): boolean {
    return this.worker.state === 'retiring';
  }

  /** The calls that it has been sent, and has neither ended nor given back, oldest first. */
  get calls(): Attempt[] {
    return this.worker.tickets.queued();
  }

  /** How many of those there are. */
  get load(): number {
    return this.worker.tickets.busy;
  }

  /** Sends a call of the method `name`, if there is room for it. Call `flush` after a batch. */
  offer(attempt: Attempt, stats: TaskStats, name: Packed): boolean {
    const { tickets } = this.worker;
    if (!this.serving) return false;
    if (tickets.lastSent >= LAST_TICKET && tickets.busy === 0 && !tickets.recalling)
      tickets.renumber(tickets.resident!.ticket);
    if (tickets.lastSent >= LAST_TICKET || !tickets.hasRoom(attempt, stats, 0)) return false;
    tickets.send(attempt, stats, name);
    return true;
  }

  flush(): void {
    this.worker.flush(this.load < usableCpus());
  }

  /** Has it give back the calls that have not started. */
  recall(): void {
    this.worker.tickets.recall();
  }

  /** The actor has ended with `error`, and so does any call that has started. The others are given back. */
  evict(error: Error): void {
    this.worker.evict(error);
  }
}
