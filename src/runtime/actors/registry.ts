import { deferred } from '../../../supervisor/base/deferred.js';
import { anything, misuse } from '../../../supervisor/base/options.js';
import { notRunning } from '../../../supervisor/errors.js';
import type { Incarnation, LeafKind, Site } from '../../../supervisor/spec.js';
import { ActorClient } from './client.js';
import { READY } from './endpoint.js';
import { ActorMailbox, type Occupant, type Sender } from './mailbox.js';
import { Utilization } from '../../../workers/pool/worker/utilization.js';
import { actorDefinition, type ActorDefinition } from '../../define-actor.js';
import { Resident } from '../children/resident.js';
import type { Runtime } from '../runtime.js';

/** The actors in one tree. A mailbox belongs to a path, and lasts while an actor is there or may come back. */
export class ActorRegistry {
  readonly #mailboxes = new Map<string, ActorMailbox>();
  readonly #vacant = new Set<ActorMailbox>();

  readonly kind: LeafKind = {
    kind: 'actor',
    marker: 'actor',
    rules: { actor: actorDefinition, args: anything },
    prepare: (spec) => (site) => this.#launch(spec.actor as ActorDefinition, spec.args, site),
  };

  constructor(private readonly runtime: Runtime) {}

  async call(path: string, method: string, args: unknown, sender: Sender): Promise<unknown> {
    const { directory } = this.runtime.tree;
    const mailbox = this.#mailboxes.get(path);
    if (mailbox && (!this.#vacant.has(mailbox) || (sender.patient && directory.mayReturn(path))))
      return mailbox.call(method, args, sender);
    const { kind } = directory.child(path).plan;
    throw kind === 'actor'
      ? notRunning(path)
      : misuse(`Child "${path}" is not an actor: its kind is '${kind}'.`);
  }

  /** Resolves when the calls that have been made so far have all been answered. */
  async emptied(): Promise<void> {
    await Promise.all([...this.#mailboxes.values()].map((mailbox) => mailbox.emptied));
  }

  /** Turns away the calls that are waiting in vain. */
  sweep(): void {
    for (const mailbox of this.#vacant) {
      const { path } = mailbox.options;
      const coming = this.runtime.tree.directory.mayReturn(path);
      mailbox.turnAway(coming);
      if (coming) continue;
      this.#vacant.delete(mailbox);
      this.#mailboxes.delete(path);
    }
  }

  async #launch(
    { task, isolation, timeout, memoryMb, maxQueue }: ActorDefinition,
    args: unknown,
    site: Site,
  ): Promise<Incarnation> {
    const { runtime } = this;
    const { path } = site;
    const comlink = await import('comlink');
    const pool = runtime.pools.own(path, isolation, memoryMb === undefined ? {} : { memoryMb });
    const errors = [...(task.policy.errors ?? []), ...runtime.errors];
    const options = { path, timeout, capacity: maxQueue, crossing: pool.crossing, errors };
    const activity = (pool.activity = new Utilization());
    const created = deferred();
    let mailbox: ActorMailbox | undefined = undefined;

    // While `create` runs, its supervisor can restart nobody.
    const patient = (): boolean => mailbox?.patient ?? false;
    const client = new ActorClient(comlink, (message) => resident.call.send(message));
    const occupant: Occupant = {
      invoke(method, values) {
        activity.set(true);
        return client.invoke(method, values).finally(() => activity.set(false));
      },
      crash(error) {
        resident.call.stop('timeout', error, 0);
        void runtime.pools.release(pool, true);
      },
    };
    const resident: Resident = new Resident(
      runtime,
      site,
      pool,
      { task, input: args, options: { isolation }, patient },
      {
        replied: (message) => (message === READY ? created.resolve() : client.receive(message)),
        settled: ({ status, error = notRunning(path) }) => {
          created.reject(error);
          site.exit({ kind: 'crashed', error });
          mailbox?.moveOut(status === 'cancelled' ? notRunning(path) : error);
          if (mailbox) this.#vacate(mailbox);
        },
      },
    );
    await resident.start(created.promise);

    const home = (mailbox = this.#mailboxes.get(path) ?? new ActorMailbox(options));
    home.options = options;
    this.#mailboxes.set(path, home);
    if (resident.call.state === 'settled') this.#vacant.add(home);
    else {
      this.#vacant.delete(home);
      home.moveIn(occupant);
    }
    return {
      stop: async () => {
        const finished = home.giveNotice(occupant);
        this.#vacate(home);
        await finished;
        await resident.stop();
      },
      kill: () => resident.kill(),
    };
  }

  #vacate(mailbox: ActorMailbox): void {
    if (this.#mailboxes.get(mailbox.options.path) === mailbox) this.#vacant.add(mailbox);
    this.sweep();
  }
}
