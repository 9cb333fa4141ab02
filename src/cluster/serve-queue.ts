import { ignore } from '../../supervisor/base/deferred.js';
import { duration, type Duration } from '../../supervisor/base/duration.js';
import { SupervisorError } from '../../supervisor/base/errors.js';
import { integer, invalidOption, parseOptions, type Rule } from '../../supervisor/base/options.js';
import { checkAdoptable, storage, usableCpus } from '../extension.js';
import type { ServiceContext, Supervisor, Task } from '../index.js';
import { taskListRule } from '../shared/tasks-by-name.js';
import { parseAddressed, type AddressOptions } from './redis/options.js';
import { LONGEST_LEASE_MS } from './letters/protocol.js';
import { Node } from './node/node.js';
import { loadPeers } from './redis/peers.js';

export interface ServeQueueOptions extends AddressOptions {
  /** The only tasks that callers can run here, found by name. Each needs a `module`. */
  tasks: readonly Task[];
  /**
   * Jobs at once, and so the most that the node's death can crash. By default it runs as many as this container has
   * CPUs, and while they are short it claims up to 64 at a time.
   */
  concurrency?: number;
  /** How long this node and a caller may be out of touch before their jobs count as crashed. Default `'10s'`. */
  lease?: Duration;
}

export interface QueueServer extends AsyncDisposable {
  /** The node's id, as its callers' `health()` lists it. */
  readonly id: string;
  /**
   * Takes no more jobs and waits for those that it has. At `timeout` (default `'25s'`) they are cancelled, and
   * their callers see a crash. The supervisor goes on running.
   */
  readonly close: (options?: { timeout?: Duration }) => Promise<void>;
}

const DRAIN_MS = 25_000;

const lease: Rule<number> = (value, name) => {
  const ms = duration(value, name);
  if (ms < 500 || ms > LONGEST_LEASE_MS) throw invalidOption(name, "from '500ms' to '1h'", value);
  return ms;
};

const taskList = taskListRule(
  'a task made by defineTask() or importTask()',
  'Callers ask by name, so rename one.',
);

const tasks: Rule<Map<string, Task>> = (value, name) => {
  const byName = taskList(value, name);
  for (const task of byName.values()) checkAdoptable(task);
  if (byName.size === 0) throw invalidOption(name, 'an array of at least one task', value);
  return byName;
};

/**
 * Runs the jobs of `queue` under `sup`, as its `intake` child `queue:NAME`, so `sup.stop()` drains them. Resolves
 * once it is taking jobs. Rejects with `ERR_REDIS` if it cannot connect; later outages are waited out.
 */
export async function serveQueue(sup: Supervisor, options: ServeQueueOptions): Promise<QueueServer> {
  const given = parseAddressed({ tasks, concurrency: integer(1), lease }, options);
  const settings = {
    address: given.address,
    tasks: given.tasks ?? tasks(undefined, 'tasks'),
    concurrency: given.concurrency ?? usableCpus(),
    claimsAhead: given.concurrency === undefined,
    lease: given.lease ?? 10_000,
  };
  // A supervisor that runs out of time no longer waits for its children, but still closes its storage.
  const nodes = storage(
    sup,
    Node,
    () => new Set<Node>(),
    (left) => Promise.all([...left].map((node) => node.close(0))),
  );
  const peers = await loadPeers();
  const id = `queue:${settings.address.queue}`;
  let node!: Node;

  const start = async ({ log }: ServiceContext): Promise<Node> => {
    const next = new Node(sup, peers, settings, (level, message) => log[level](message));
    await next.start();
    nodes.add(next);
    return (node = next);
  };
  const stop = async (current: Node): Promise<void> => {
    // A restart of the tree has no timeout. `sup.stop()` has one for all the queues, so none may wait its turn.
    if (sup.health().state === 'running') await current.close(DRAIN_MS);
    else await Promise.all([...nodes].map((each) => each.close(Infinity)));
    nodes.delete(current);
  };
  await sup.startChild({ id, intake: true, shutdown: Infinity, start, stop }).catch((error: unknown) => {
    throw error instanceof SupervisorError && error.code === 'ERR_CHILD_START' ? error.cause : error;
  });

  let removing: Promise<void> | undefined;
  const close: QueueServer['close'] = async (options) => {
    // The tree can do nothing else while it waits for a child, so the drain comes first.
    await node.close(parseOptions({ timeout: duration }, options).timeout ?? DRAIN_MS);
    // It fails only if the supervisor is stopping, or the child has been removed by hand.
    await (removing ??= sup
      .terminateChild(id)
      .then(() => sup.deleteChild(id))
      .catch(ignore));
  };
  return {
    get id() {
      return node.id;
    },
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}
