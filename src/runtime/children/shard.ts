import { now } from '../../../supervisor/base/clock.js';
import { deferred, ignore, type Deferred } from '../../../supervisor/base/deferred.js';
import { formatDuration } from '../../../supervisor/base/duration.js';
import { SupervisorError } from '../../../supervisor/base/errors.js';
import { settlesWithin } from '../../../supervisor/base/wait.js';
import { notRunning } from '../../../supervisor/errors.js';
import type { News } from '../../../workers/attempt/job.js';
import type { ActorWorker } from '../../../workers/pool/actor-worker.js';
import type { Outcome } from '../../../workers/task/execution.js';
import type { KeyedInput } from '../actors/body.js';
import type { ActorDefinition } from '../actors/definition.js';
import { ACTIVE } from '../actors/keyed/objects.js';
import type { Mailbox, Recipient } from '../actors/mailbox.js';
import type { Calls } from '../call/calls.js';
import { ownPoolName, Resident, type OwnPools } from './resident.js';

/** How long a worker that holds a call which would not stop has to finish the others, and dispose of its objects. */
const WIND_UP_MS = 5000;
/** After a worker has failed to start, calls fail for this long without another try. */
const REST_MS = 1000;

/** What the workers of one keyed actor have in common. */
export interface ShardPlan {
  readonly actor: ActorDefinition;
  readonly input: KeyedInput;
  readonly path: string;
  /** How many calls each runs at once. */
  readonly places: number;
}

/** One worker's time with a shard. */
interface Life {
  readonly resident: Resident;
  /** Resolves when its actor's body has ended. */
  readonly ended: Promise<void>;
  recipient?: Recipient;
  lettingGo?: boolean;
  /** Set once it is on its way out. It resolves when the worker is dead. */
  leaving?: Promise<void>;
}

/**
 * The keys of a keyed actor that share one worker. When that is lost, another is started for the next call, and only
 * once the last is dead: a key never has two objects.
 */
export class Shard {
  /** How many objects its worker last said that it has. */
  active = 0;
  /** How many workers it has lost. */
  lost = 0;
  readonly #name: string;
  #mailbox: Mailbox | undefined;
  #capacity = Infinity;
  #life: Life | undefined;
  #failure: { readonly error: Error; readonly until: number } | undefined;
  #stopping = false;

  constructor(
    private readonly plan: ShardPlan,
    index: number,
    private readonly calls: Pick<Calls, 'open'>,
    private readonly pools: OwnPools,
  ) {
    this.#name = `${plan.path}#${index + 1}`;
  }

  get pool(): string {
    return ownPoolName(this.#name);
  }

  /** Starts a worker. Rejects if that fails. */
  async start(): Promise<void> {
    const created = deferred<ActorWorker>();
    const life = (this.#life = this.#begin(created));
    const worker = await created.promise;
    // A call that has started is left to the kill policy. One that could not start shows that the worker is not answering.
    life.recipient = { worker, timedOut: (error, started) => started || life.resident.timeOut(error) };
    this.#moveIn();
  }

  /** It takes its calls from `mailbox`, where `capacity` may wait. */
  serve(mailbox: Mailbox, capacity: number): void {
    this.#mailbox = mailbox;
    this.#capacity = capacity;
    mailbox.attend(() => this.#summon());
    this.#moveIn();
  }

  /** Has its objects disposed of as soon as they have no call, so that one slow call cannot cost them all their state. */
  letGo(life = this.#life): void {
    if (!life?.recipient || life.lettingGo) return;
    life.lettingGo = true;
    life.resident.send('let go');
  }

  /** Lets the calls that have started finish, and disposes of the objects. */
  async stop(): Promise<void> {
    this.#stopping = true;
    this.#mailbox?.attend(undefined);
    if (this.#life) await this.#leave(this.#life, Infinity);
  }

  async kill(): Promise<void> {
    this.#stopping = true;
    await this.#life?.resident.kill();
  }

  #begin(created: Deferred<ActorWorker>): Life {
    const { actor, input, path, places } = this.plan;
    const { task, isolation, memoryMb } = actor;
    const ended = deferred();
    const listener = {
      serving: created.resolve,
      changed: () => {
        if (life.recipient?.worker.unfit) void this.#leave(life, WIND_UP_MS);
        this.#mailbox?.changed();
      },
      queued: () => this.#mailbox?.queued ?? 0,
    };
    const killed = (): Error => (this.#stopping ? notRunning(path) : woundUp(path));
    const settled = ({ status, error = notRunning(path) }: Outcome): void => {
      created.reject(error);
      ended.resolve();
      // It may have been refused before it has a `life`.
      queueMicrotask(() => void this.#leave(life, 0));
      if (this.#life?.ended === ended.promise && life.recipient)
        this.#mailbox?.moveOut(life.recipient, status === 'cancelled' ? killed() : error);
    };
    const announce = (news: News): void => {
      if (news.type === 'task.event' && news.name === ACTIVE) this.active = news.data as number;
    };
    // The actor's own life takes a place too.
    const settings = { concurrency: places + 1, ...(memoryMb !== undefined && { memoryMb }) };
    const pool = this.pools.own(this.#name, isolation, settings, listener);
    const mayWait = (): boolean => !this.#stopping;
    const work = {
      task,
      input,
      options: { isolation },
      pool,
      actor: path,
      observer: { settled },
      announce,
      mayWait,
    };
    const life: Life = { resident: new Resident(this.calls, this.pools, work), ended: ended.promise };
    return life;
  }

  #moveIn(): void {
    const life = this.#life;
    if (life?.recipient?.worker.serving && !life.leaving)
      this.#mailbox?.moveIn(life.recipient, this.#capacity, this.plan.places);
  }

  #summon(): void {
    if (this.#life) return;
    if (this.#failure && now() < this.#failure.until) return this.#mailbox!.failAll(this.#failure.error);
    this.start().catch((error: Error) => {
      if (this.#stopping) return;
      this.#failure = { error, until: now() + REST_MS };
      this.#mailbox!.failAll(error);
    });
  }

  /** Gives it `ms` to wind up, and then kills it. */
  #leave(life: Life, ms: number): Promise<void> {
    const leave = async (): Promise<void> => {
      if (ms > 0 && life.recipient) await settlesWithin(this.#windUp(life), ms);
      await life.resident.kill().catch(ignore);
      if (life.recipient && !this.#stopping) this.lost++;
      this.active = 0;
      this.#life = undefined;
      this.#mailbox?.changed();
    };
    if (life.leaving) return life.leaving;
    // It is marked first, as giving it notice may lead back here.
    const left = deferred();
    life.leaving = left.promise;
    leave().then(left.resolve, left.reject);
    return left.promise;
  }

  async #windUp(life: Life): Promise<void> {
    const { resident, recipient, ended } = life;
    this.letGo(life);
    await this.#mailbox?.giveNotice(recipient!);
    resident.send('stop');
    await ended;
    await resident.stop();
  }
}

function woundUp(path: string): SupervisorError {
  const message = `A worker of actor "${path}" held a call that would not stop, and was killed after ${formatDuration(WIND_UP_MS)} with this call still running.`;
  return new SupervisorError('ERR_WORKER_CRASH', message, { path, reason: 'bystander' });
}
