import { now } from '../../../../supervisor/base/clock.js';
import { deferred, isThenable, type Deferred } from '../../../../supervisor/base/deferred.js';
import { realTimer, soon } from '../../../../supervisor/base/timers.js';
import type { Context } from '../../../../workers/context/context.js';
import type { KeyedCall } from '../../../../workers/guest/method-calls.js';
import { LinkedList, type Linked } from '../../../../workers/util/linked-list.js';
import type { ActorContext } from '../context.js';
import { hasJournal } from '../saved.js';
import { KeyContext } from './key-context.js';

/** Objects that fall idle together are disposed of so many at a time, as each may have something to save. */
const MOST_DISPOSING = 256;

/** What one worker of a keyed actor is told. */
export interface KeyedSettings {
  readonly path: string;
  readonly idleTimeout: number;
  /** This worker's share. The host sends it no more calls at once. */
  readonly maxActive: number;
}

/** The name of the event that says how many objects a worker has. */
export const ACTIVE = 'active';

/** How an actor's objects begin and end. */
export interface Maker<Instance> {
  create(context: ActorContext): Promise<Instance>;
  dispose(instance: Instance): Promise<void>;
}

class Entry<Instance> implements Linked<Entry<Instance>> {
  previous: Entry<Instance> | undefined = undefined;
  next: Entry<Instance> | undefined = undefined;
  instance: Instance | undefined = undefined;
  idle = false;
  idleSince = 0;

  constructor(readonly context: KeyContext) {}
}

/**
 * The objects of a keyed actor in one worker. The host sends one call at a time for each key. A key has at most one
 * object, so a new one waits until the last has been disposed of.
 */
export class KeyedObjects<Instance> {
  readonly #entries = new Map<string, Entry<Instance>>();
  /** Those that have no call, longest idle first. */
  readonly #idle = new LinkedList<Entry<Instance>>();
  readonly #disposing = new Map<string, Promise<void>>();
  /** Wakes the calls that want room for an object and have found none that is idle, oldest first. */
  readonly #wanting = new Set<() => void>();
  /** One serves all, as to make an error takes longer than to dispose of most objects. */
  readonly #disposed = new Error('Its object is being disposed of.');
  #closing: Deferred<void> | undefined;
  #lettingGo = false;
  #sweeping = false;
  #reporting = false;

  constructor(
    private readonly context: Context,
    private readonly settings: KeyedSettings,
    private readonly maker: Maker<Instance>,
  ) {}

  /** Calls `method` with the object of the call's key. `method` must not throw. It rejects if `create` does. */
  use<Reply>(
    call: KeyedCall,
    method: (instance: Instance) => Reply | Promise<Reply>,
  ): Reply | Promise<Reply> {
    const known = this.#entries.get(call.key);
    const entry = known ?? new Entry<Instance>(new KeyContext(this.context, this.settings.path, call.key));
    // Nothing says in what state a call that has run out of time leaves its object.
    call.whenStopped((reason) => this.#discard(entry, reason));
    if (known) this.#take(known);
    const run = (): Reply | Promise<Reply> => {
      const reply = method(entry.instance!);
      if (isThenable(reply)) return Promise.resolve(reply).finally(() => this.#rest(entry));
      this.#rest(entry);
      return reply;
    };
    return known ? run() : this.#create(entry).then(run);
  }

  /** From now on, an object is disposed of as soon as it has no call. */
  letGo(): void {
    this.#lettingGo = true;
    this.#sweep();
  }

  /** Resolves when all that have no call are gone. */
  close(): Promise<void> {
    this.#closing = deferred();
    this.letGo();
    return this.#closing.promise;
  }

  async #create(entry: Entry<Instance>): Promise<void> {
    const { context } = entry;
    const [entries, disposing] = [this.#entries, this.#disposing];
    await disposing.get(context.key);
    while (entries.size + disposing.size >= this.settings.maxActive) {
      const oldest = this.#idle.first;
      await (oldest ? this.#evict(oldest) : new Promise<void>((wake) => this.#wanting.add(wake)));
    }
    entries.set(context.key, entry);
    this.#report();
    try {
      if (hasJournal(this.context)) await context.load((error) => this.#discard(entry, error));
      if (!context.stopping) entry.instance = await this.maker.create(context);
      // Its caller has been told that it timed out, so the method must not begin now.
      if (context.stopping) throw context.signal.reason;
    } catch (error) {
      void this.#dispose(entry);
      throw error;
    }
  }

  #discard(entry: Entry<Instance>, reason: Error): void {
    entry.context.stop(reason);
    if (entry.idle) void this.#evict(entry);
  }

  #rest(entry: Entry<Instance>): void {
    if (entry.context.stopping) return void this.#dispose(entry);
    entry.idle = true;
    entry.idleSince = now();
    this.#idle.append(entry);
    this.#offerRoom();
    this.#sweepLater();
  }

  #take(entry: Entry<Instance>): void {
    entry.idle = false;
    this.#idle.remove(entry);
  }

  #offerRoom(): void {
    if (this.#wanting.size === 0) return;
    const [wake] = this.#wanting;
    this.#wanting.delete(wake!);
    wake!();
  }

  #evict(entry: Entry<Instance>): Promise<void> {
    this.#take(entry);
    return this.#dispose(entry);
  }

  #dispose({ context, instance }: Entry<Instance>): Promise<void> {
    const { key } = context;
    this.#entries.delete(key);
    context.stop(this.#disposed);
    const disposed = Promise.resolve(instance && this.maker.dispose(instance))
      .catch((err: unknown) =>
        this.context.log.error({ err, key }, 'An object of a keyed actor failed to be disposed of.'),
      )
      .then(() => {
        context.end();
        this.#disposing.delete(key);
        this.#report();
        this.#offerRoom();
        this.#sweepLater();
      });
    this.#disposing.set(key, disposed);
    return disposed;
  }

  #sweep(): void {
    const before = this.#lettingGo ? Infinity : now() - this.settings.idleTimeout;
    for (let oldest; (oldest = this.#idle.first) && oldest.idleSince <= before;) {
      if (this.#disposing.size >= MOST_DISPOSING) return;
      void this.#evict(oldest);
    }
    if (!this.#lettingGo) this.#sweepLater();
    else if (this.#disposing.size === 0) this.#closing?.resolve();
  }

  #sweepLater(): void {
    const sweep = (): void => ((this.#sweeping = false), this.#sweep());
    if (this.#sweeping && !this.#lettingGo) return;
    const oldest = this.#idle.first;
    const ms = this.#lettingGo ? 0 : (oldest?.idleSince ?? Infinity) + this.settings.idleTimeout - now();
    if (ms === Infinity) return;
    this.#sweeping = true;
    if (ms > 0) realTimer(Math.ceil(ms), sweep).unref();
    else soon(sweep);
  }

  #report(): void {
    if (this.#reporting) return;
    this.#reporting = true;
    soon(() => {
      this.#reporting = false;
      this.context.emit(ACTIVE, this.#entries.size + this.#disposing.size);
    });
  }
}
