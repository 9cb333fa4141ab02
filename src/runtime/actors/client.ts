import { TaskStats } from '../../../workers/pool/worker/measures/task-stats.js';
import { addressOf } from '../../../workers/task/definition.js';
import { pack } from '../../../workers/values/values.js';
import type { Limiter } from '../admission/limiter/limiter.js';
import type { Calls } from '../call/calls.js';
import type { Sender } from '../call/origin.js';
import { ROLES } from '../routing/role.js';
import { DEFAULT_TERMS, type Route } from '../routing/route.js';
import type { ActorDefinition } from './definition.js';
import type { Mailbox } from './mailbox.js';
import { MethodCall, type Method } from './method-call.js';

/** Any name can be called, so only this many are remembered. */
const MOST_METHODS = 256;

/** Makes the calls that go to one of an actor's mailboxes. They all take one route. A keyed actor has a `limiter`. */
export class ActorClient {
  readonly #route: Route;
  readonly #methods = new Map<string, Method>();

  constructor(
    private readonly calls: Pick<Calls, 'openOn'>,
    private readonly actor: ActorDefinition,
    readonly mailbox: Mailbox,
    pool: string,
    limiter: Limiter | undefined,
  ) {
    // Other keys share a keyed actor's worker, so a call gets the chance to stop by itself.
    const grace = limiter ? DEFAULT_TERMS.grace : 0;
    this.#route = {
      role: ROLES.method,
      verdict: { class: 'complex', isolation: actor.isolation, pool, reason: 'it is a method of an actor' },
      executor: mailbox,
      terms: { ...DEFAULT_TERMS, timeout: actor.timeout, slowAfter: actor.slowAfter ?? Infinity, grace },
      stages: limiter ? [mailbox, limiter] : [mailbox],
      limiter,
      depth: 0,
      level: 0,
      pinned: true,
      onNode: false,
    };
  }

  call(key: string | undefined, name: string, args: unknown, sender: Sender): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const method = this.#methods.get(name) ?? this.#describe(name);
      const call = new MethodCall(method, sender, resolve, reject);
      this.calls.openOn(this.#route, method.task, args, call, call, key);
    });
  }

  #describe(name: string): Method {
    const { mailbox } = this;
    const { address: actor, policy } = this.actor.task;
    const address = addressOf(`${actor.name}.${name}`);
    const method: Method = {
      task: { address, policy: { errors: policy.errors }, traits: {}, body: undefined },
      path: mailbox.path,
      name: `${mailbox.path}.${name}`,
      packedName: pack(name),
      stats: new TaskStats(0, address),
      timedOut: (error, started) => mailbox.timedOut(error, started),
    };
    if (this.#methods.size >= MOST_METHODS) this.#methods.clear();
    this.#methods.set(name, method);
    return method;
  }
}
