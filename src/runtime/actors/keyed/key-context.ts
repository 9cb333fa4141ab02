import { setMaxListeners } from 'node:events';
import { misuse } from '../../../../supervisor/base/options.js';
import { methodProxy } from '../../../../workers/context/caller.js';
import type { Context } from '../../../../workers/context/context.js';
import { dismissals } from '../../../../workers/context/dismissals.js';
import type { ActorContext } from '../context.js';
import { cannotSave, SavedState } from '../saved.js';

/** The context of one of a keyed actor's objects: that of its worker, with calls that end when the object does. */
export class KeyContext implements ActorContext {
  readonly #shared: Context;
  readonly #path: string;
  /** Most objects ask for neither, and there may be a hundred thousand. */
  #stop: AbortController | undefined;
  #calls: AbortController | undefined;
  #reason: Error | undefined;
  #ended = false;
  #saved: SavedState | undefined;

  constructor(
    shared: Context,
    path: string,
    readonly key: string,
  ) {
    this.#shared = shared;
    this.#path = path;
  }

  /** Whether it has been asked to stop. */
  get stopping(): boolean {
    return this.#reason !== undefined;
  }

  /** Aborts `signal` and cancels its calls. It may still make more, to save what it has. */
  stop(reason: Error): void {
    if (this.#reason) return;
    const calls = this.#calls;
    dismissals.add((this.#reason = reason));
    this.#calls = undefined;
    this.#stop?.abort(reason);
    calls?.abort(reason);
  }

  /** Call after `stop`, once the object has gone. */
  end(): void {
    this.#ended = true;
    this.#calls?.abort(this.#reason);
  }

  get signal(): AbortSignal {
    this.#stop ??= new AbortController();
    if (this.#reason) this.#stop.abort(this.#reason);
    return this.#stop.signal;
  }

  /** Reads what its key has saved. */
  async load(onStale: (error: Error) => void): Promise<void> {
    this.#saved = await SavedState.load(this.#shared, this.key, onStale);
  }

  get saved(): unknown {
    return this.#saved?.state;
  }

  get save(): ActorContext['save'] {
    return (state) => this.#saved?.save(state) ?? cannotSave();
  }

  get log(): ActorContext['log'] {
    return this.#shared.log;
  }

  get collect(): ActorContext['collect'] {
    return this.#shared.collect;
  }

  /** An object that is on its way out cannot count on its own actor, which may be stopping or waiting for its room. */
  get actor(): ActorContext['actor'] {
    return (path, key) => {
      const proxy = this.#shared.actor(path, key) as Record<string, (...args: unknown[]) => Promise<unknown>>;
      if (path !== this.#path) return proxy as never;
      return methodProxy(async (method, args) => {
        if (!this.stopping) return proxy[method]!(...args);
        throw misuse(
          `An object of actor "${path}" cannot call that actor once it has been told to stop. Save through another actor, or a task.`,
        );
      });
    };
  }

  get run(): ActorContext['run'] {
    return this.#owning(this.#shared.run);
  }

  get spawn(): ActorContext['spawn'] {
    return this.#owning(this.#shared.spawn);
  }

  get stream(): ActorContext['stream'] {
    return this.#owning(this.#shared.stream);
  }

  get map(): ActorContext['map'] {
    return this.#owning(this.#shared.map);
  }

  get exec(): ActorContext['exec'] {
    return this.#owning(this.#shared.exec);
  }

  /** `call`, whose third argument is options with a signal. */
  #owning<Call>(call: Call): Call {
    return ((what: unknown, input: unknown, options?: { signal?: AbortSignal }) => {
      const signal = options?.signal ? AbortSignal.any([options.signal, this.#life]) : this.#life;
      return (call as (...call: unknown[]) => unknown)(what, input, { ...options, signal });
    }) as Call;
  }

  get #life(): AbortSignal {
    if (this.#ended) return AbortSignal.abort(this.#reason);
    if (!this.#calls) setMaxListeners(0, (this.#calls = new AbortController()).signal);
    return this.#calls.signal;
  }
}
