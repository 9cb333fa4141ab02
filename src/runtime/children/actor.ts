import { deferred } from '../../../supervisor/base/deferred.js';
import { anything } from '../../../supervisor/base/options.js';
import { notRunning } from '../../../supervisor/errors.js';
import type { Incarnation, LeafKind, Site } from '../../../supervisor/spec.js';
import type { ActorWorker } from '../../../workers/pool/actor-worker.js';
import type { Outcome } from '../../../workers/task/execution.js';
import { actorDefinition, type ActorDefinition } from '../actors/definition.js';
import type { Mailbox, Recipient } from '../actors/mailbox.js';
import type { ActorRegistry } from '../actors/registry.js';
import type { Calls } from '../call/calls.js';
import { keyedLauncher, keyedRule, type Keyed } from './keyed-actor.js';
import { Resident, type OwnPools } from './resident.js';

/** `{ actor, args?, keyed? }`. Unless it is keyed, it has started when `create` has resolved, and exits when its worker dies. */
export function actorChild(
  calls: Pick<Calls, 'open'>,
  pools: OwnPools,
  registry: Pick<ActorRegistry, 'open' | 'vacate'>,
): LeafKind {
  async function launch(actor: ActorDefinition, args: unknown, site: Site): Promise<Incarnation> {
    const { task, isolation, memoryMb, maxQueue } = actor;
    const { path } = site;
    const created = deferred<ActorWorker>();
    let home: { mailbox: Mailbox; recipient: Recipient } | undefined = undefined;
    let ended = false;

    const settled = ({ status, error = notRunning(path) }: Outcome): void => {
      ended = true;
      created.reject(error);
      site.exit({ kind: 'crashed', error });
      home?.mailbox.moveOut(home.recipient, status === 'cancelled' ? notRunning(path) : error);
      if (home) registry.vacate(home.mailbox);
    };
    const listener = {
      serving: created.resolve,
      changed: () => home?.mailbox.changed(),
      queued: () => home?.mailbox.queued ?? 0,
    };
    const pool = pools.own(path, isolation, memoryMb === undefined ? {} : { memoryMb }, listener);
    // While `create` runs, its supervisor can restart nobody.
    const mayWait = (): boolean => home?.mailbox.mayWait ?? false;
    const work = {
      task,
      input: args,
      options: { isolation },
      pool,
      actor: path,
      observer: { settled },
      mayWait,
    };
    const resident = new Resident(calls, pools, work);
    const worker = await resident.start(created.promise, site.signal);

    const mailbox = registry.open(path, actor, {
      pools: [pool.name],
      maxQueueMb: pool.settings.maxQueueMb,
    })[0]!;
    const recipient: Recipient = { worker, timedOut: (error) => resident.timeOut(error) };
    home = { mailbox, recipient };
    if (ended as boolean) registry.vacate(mailbox);
    else mailbox.moveIn(recipient, maxQueue);
    return {
      async stop() {
        const emptied = mailbox.giveNotice(recipient);
        registry.vacate(mailbox);
        await emptied;
        await resident.stop();
      },
      kill: () => resident.kill(),
    };
  }

  return {
    kind: 'actor',
    marker: 'actor',
    rules: { actor: actorDefinition, args: anything, keyed: keyedRule },
    prepare(spec) {
      const actor = spec.actor as ActorDefinition;
      if (spec.keyed) return keyedLauncher(actor, spec.args, spec.keyed as Keyed, { calls, pools, registry });
      return (site) => launch(actor, spec.args, site);
    },
  };
}
