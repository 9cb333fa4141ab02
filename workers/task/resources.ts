import { backgroundClock } from '../../supervisor/base/clock.js';
import { formatDuration } from '../../supervisor/base/duration.js';
import { toError } from '../../supervisor/base/errors.js';
import { settlesWithin } from '../../supervisor/base/wait.js';
import { findBody, importModule } from './loader.js';
import { definedHere, type Body, type Definition } from './definition.js';
import { thisThread } from '../util/this-thread.js';

/** A task that is ready to run on this thread. */
export interface Prepared {
  readonly name: string;
  readonly body: Body;
  readonly resource: unknown;
}

/** Runs each task's `setup` once on this thread, and its `teardown` at the end. */
export class Resources {
  readonly #imported = new Map<string, Body>();
  readonly #pending = new Map<Body, Promise<Prepared>>();
  /** In the order that they were set up. */
  readonly #ready = new Map<Body, Prepared>();
  #closed = false;

  constructor(private readonly onTeardownError: (task: string, error: Error) => void) {}

  /** The task, if it can run without waiting. */
  ready({
    address,
    body = this.#known(address.key),
  }: Pick<Definition, 'address' | 'body'>): Prepared | undefined {
    if (!body) return undefined;
    return body.setup ? this.#ready.get(body) : { name: address.name, body, resource: undefined };
  }

  /** A failure is not remembered: the next call tries again. */
  async prepare({ address, body }: Pick<Definition, 'address' | 'body'>): Promise<Prepared> {
    if (!body) {
      body = this.#known(address.key) ?? (await findBody(await importModule(address.module!), address));
      this.#imported.set(address.key, body);
    }
    return this.ready({ address, body }) ?? this.#pending.get(body) ?? this.#setUp(address.name, body);
  }

  /** Like `prepare`, for where nobody can kill a `setup` that hangs. */
  async prepareWithin(task: Definition, ms: number): Promise<Prepared> {
    const preparing = this.prepare(task);
    if (await settlesWithin(preparing, ms, backgroundClock)) return preparing;
    if (task.body) this.#pending.delete(task.body);
    throw new Error(`It was not ready within ${formatDuration(ms)}.`);
  }

  async close(): Promise<void> {
    this.#closed = true;
    const prepared = [...this.#ready.values()].reverse();
    this.#ready.clear();
    for (const task of prepared) await this.#tearDown(task);
  }

  /** On the host the latest definition counts, as a development server evaluates a module again after an edit. */
  #known(key: string): Body | undefined {
    return (thisThread.isWorker ? undefined : definedHere.get(key)?.deref()) ?? this.#imported.get(key);
  }

  #setUp(name: string, body: Body): Promise<Prepared> {
    const settingUp = Promise.resolve()
      .then(() => body.setup!())
      .then((resource) => {
        const prepared = { name, body, resource };
        // One that comes too late, or after a second try has won, is not kept.
        if (this.#closed || this.#ready.has(body)) void this.#tearDown(prepared);
        else this.#ready.set(body, prepared);
        return prepared;
      })
      .finally(() => this.#pending.delete(body));
    this.#pending.set(body, settingUp);
    return settingUp;
  }

  async #tearDown({ name, body, resource }: Prepared): Promise<void> {
    try {
      await body.teardown?.(resource);
    } catch (error) {
      this.onTeardownError(name, toError(error));
    }
  }
}
