import { misuse } from '../../../supervisor/base/options.js';
import type { Directory } from '../../../supervisor/directory.js';
import { notRunning } from '../../../supervisor/errors.js';
import { key as parseKey, type Key } from '../../../workers/task/keys.js';
import { slotOf } from '../../../workers/util/slot-of.js';
import type { Admission } from '../admission/admission.js';
import type { Limiter } from '../admission/limiter/limiter.js';
import type { Calls } from '../call/calls.js';
import { familyOf } from '../call/family.js';
import type { Sender } from '../call/origin.js';
import type { KeyedActorHealth } from '../observe/health.js';
import { ACTOR_LEVEL } from '../routing/role.js';
import { ActorClient } from './client.js';
import type { ActorDefinition } from './definition.js';
import { Mailbox } from './mailbox.js';

/** Where an actor has started. */
export interface Residence {
  /** The name of the pool of each of its workers. */
  readonly pools: readonly string[];
  readonly maxQueueMb: number;
  /** Given if it is keyed. */
  readonly keyed?: { census(): Omit<KeyedActorHealth, 'path'>; letGo(): void };
}

/** What there is at one path: a mailbox for each worker, and for a keyed actor the limit of one call for each key. */
interface Postbox extends Pick<Residence, 'keyed'> {
  readonly path: string;
  readonly clients: readonly ActorClient[];
  readonly limiter: Limiter | undefined;
}

/** The actors in one tree. Mailboxes belong to a path, and last while an actor is there or may come back. */
export class ActorRegistry {
  readonly #postboxes = new Map<string, Postbox>();
  readonly #vacant = new Set<Postbox>();
  /** By path, for those whose descendants have lanes of their own. */
  readonly #levels = new Map<string, number>();
  #separated = 0;

  constructor(
    private readonly calls: Pick<Calls, 'openOn' | 'live'>,
    private readonly admission: Pick<Admission, 'newLimiter'>,
    private readonly tree: Pick<Directory, 'child' | 'mayReturn'>,
  ) {}

  get keyedHealth(): KeyedActorHealth[] {
    return [...this.#postboxes.values()].flatMap(({ path, keyed }) =>
      keyed ? { path, ...keyed.census() } : [],
    );
  }

  /** Never throws, but rejects. */
  call(
    path: string,
    given: Key | undefined,
    method: string,
    args: unknown,
    sender: Sender,
  ): Promise<unknown> {
    try {
      const postbox = this.#postboxes.get(path) ?? this.#refuse(path);
      const key = keyFor(postbox, given);
      const client = postbox.clients[key === undefined ? 0 : slotOf(key, postbox.clients.length)]!;
      if (client.mailbox.vacant && !(sender.mayWait && this.tree.mayReturn(path))) this.#refuse(path);
      if (sender.holdsActorsLane) this.#separate(path);
      return client.call(key, method, args, sender);
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  /** Has keyed actors dispose of their objects without waiting for a stop, which may never be reached. */
  letGo(): void {
    for (const { keyed } of this.#postboxes.values()) keyed?.letGo();
  }

  levelOf(path: string): number {
    return this.#levels.get(path) ?? 0;
  }

  recall(path: string): void {
    for (const { mailbox } of this.#postboxes.get(path)?.clients ?? []) mailbox.recall();
  }

  /** The mailboxes for `actor`, which has started at `path`. They have the calls that were waiting there. */
  open(path: string, actor: ActorDefinition, { pools, maxQueueMb, keyed }: Residence): Mailbox[] {
    const last = this.#postboxes.get(path);
    let mailboxes = last?.clients.map(({ mailbox }) => mailbox) ?? [];
    let limiter = last?.limiter;
    if (last) this.#vacant.delete(last);
    if (
      mailboxes[0]?.isolation !== actor.isolation ||
      mailboxes.length !== pools.length ||
      !limiter !== !keyed
    ) {
      // They were packed for another kind of worker, or sorted among other workers.
      for (const mailbox of mailboxes) mailbox.turnAway(false);
      mailboxes = pools.map(() => new Mailbox(path, actor.isolation, maxQueueMb / pools.length));
      limiter = keyed && this.admission.newLimiter(path, {}, { concurrency: 1, maxQueue: actor.maxQueue });
    }
    const clients = mailboxes.map(
      (mailbox, i) => new ActorClient(this.calls, actor, mailbox, pools[i]!, limiter),
    );
    this.#postboxes.set(path, { path, clients, limiter, keyed });
    return mailboxes;
  }

  /** The actor of `mailbox` is leaving, or has left. */
  vacate(mailbox: Mailbox): void {
    const postbox = this.#postboxes.get(mailbox.path);
    if (mailbox.vacant && postbox?.clients.some((client) => client.mailbox === mailbox))
      this.#vacant.add(postbox);
    this.sweep();
  }

  /** Turns away the calls that are waiting in vain. Call it whenever the tree has changed. */
  sweep(): void {
    for (const postbox of this.#vacant) {
      const { path, clients } = postbox;
      const coming = this.tree.mayReturn(path);
      if (!coming) {
        this.#vacant.delete(postbox);
        this.#postboxes.delete(path);
        this.#levels.delete(path);
      }
      for (const { mailbox } of clients) mailbox.turnAway(coming);
    }
  }

  /**
   * Actors' descendants share their lanes, until one of them calls this actor. They may fill the lanes while they wait,
   * so from then on this actor's descendants have their own, and so do those of any actor that it calls.
   */
  #separate(path: string): void {
    if (this.#levels.has(path) || !this.#postboxes.has(path)) return;
    this.#levels.set(path, ++this.#separated * ACTOR_LEVEL);
    for (const call of [...this.calls.live.residents]
      .filter(({ actor }) => actor === path)
      .flatMap(familyOf)) {
      call.relocate();
      for (const other of call.uplink.calledActors) this.#separate(other);
    }
  }

  #refuse(path: string): never {
    const { kind } = this.tree.child(path).plan;
    throw kind === 'actor'
      ? notRunning(path)
      : misuse(`Child "${path}" is not an actor: its kind is '${kind}'.`);
  }
}

function keyFor({ path, limiter }: Postbox, given: Key | undefined): string | undefined {
  if (given === undefined && limiter)
    throw misuse(`Actor "${path}" is keyed. Say which object: actor("${path}", key).`);
  if (given !== undefined && !limiter)
    throw misuse(
      `Actor "${path}" was called with a key, and is one object for all. Add "keyed" to its child spec.`,
    );
  return given === undefined ? undefined : parseKey(given, 'key');
}
