import { misuse } from '../../../supervisor/base/options.js';
import type { Directory } from '../../../supervisor/directory.js';
import { notRunning } from '../../../supervisor/errors.js';
import type { Pool } from '../../../workers/pool/pool.js';
import type { Calls } from '../call/calls.js';
import type { Sender } from '../call/origin.js';
import { ACTOR_LEVEL } from '../routing/role.js';
import { ActorClient } from './client.js';
import type { ActorDefinition } from './definition.js';
import { Mailbox } from './mailbox.js';

/** The actors in one tree. A mailbox belongs to a path, and lasts while an actor is there or may come back. */
export class ActorRegistry {
  readonly #clients = new Map<string, ActorClient>();
  readonly #vacant = new Set<Mailbox>();
  /** By path, for those whose descendants have lanes of their own. */
  readonly #levels = new Map<string, number>();
  #separated = 0;

  constructor(
    private readonly calls: Pick<Calls, 'openOn' | 'live'>,
    private readonly tree: Pick<Directory, 'child' | 'mayReturn'>,
  ) {}

  /** Never throws, but rejects. */
  call(path: string, method: string, args: unknown, sender: Sender): Promise<unknown> {
    const client = this.#clients.get(path);
    if (!client || (client.mailbox.vacant && !(sender.mayWait && this.tree.mayReturn(path))))
      return this.#refuse(path);
    if (sender.holdsActorsLane) this.#separate(path);
    return client.call(method, args, sender);
  }

  levelOf(path: string): number {
    return this.#levels.get(path) ?? 0;
  }

  recall(path: string): void {
    this.#clients.get(path)?.mailbox.recall();
  }

  /** The mailbox for `actor`, which has started at `path` in `pool`. It has the calls that were waiting there. */
  open(path: string, actor: ActorDefinition, pool: Pick<Pool, 'name' | 'settings'>): Mailbox {
    let mailbox = this.#clients.get(path)?.mailbox;
    if (mailbox) this.#vacant.delete(mailbox);
    if (mailbox?.isolation !== actor.isolation) {
      // Their arguments were packed for another kind of worker.
      mailbox?.turnAway(false);
      mailbox = new Mailbox(path, actor.isolation, pool.settings.maxQueueMb);
    }
    this.#clients.set(path, new ActorClient(this.calls, actor, mailbox, pool.name));
    return mailbox;
  }

  /** The actor of `mailbox` is leaving, or has left. */
  vacate(mailbox: Mailbox): void {
    if (mailbox.vacant && this.#clients.get(mailbox.path)?.mailbox === mailbox) this.#vacant.add(mailbox);
    this.sweep();
  }

  /** Turns away the calls that are waiting in vain. Call it whenever the tree has changed. */
  sweep(): void {
    for (const mailbox of this.#vacant) {
      const coming = this.tree.mayReturn(mailbox.path);
      if (!coming) {
        this.#vacant.delete(mailbox);
        this.#clients.delete(mailbox.path);
        this.#levels.delete(mailbox.path);
      }
      mailbox.turnAway(coming);
    }
  }

  /**
   * Actors' descendants share their lanes, until one of them calls this actor. They may fill the lanes while they wait,
   * so from then on this actor's descendants have their own, and so do those of any actor that it calls.
   */
  #separate(path: string): void {
    if (this.#levels.has(path) || !this.#clients.has(path)) return;
    this.#levels.set(path, ++this.#separated * ACTOR_LEVEL);
    const family = [...this.calls.live.residents].filter(({ actor }) => actor === path);
    for (const call of family) {
      call.relocate();
      for (const other of call.uplink.calledActors) this.#separate(other);
      for (const child of call.children ?? []) family.push(child);
    }
  }

  async #refuse(path: string): Promise<never> {
    const { kind } = this.tree.child(path).plan;
    throw kind === 'actor'
      ? notRunning(path)
      : misuse(`Child "${path}" is not an actor: its kind is '${kind}'.`);
  }
}
