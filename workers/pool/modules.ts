import { startTimer } from '../../supervisor/clock.js';
import type { Attempt, Placement } from '../attempt.js';
import { notReady, wouldNotLoad } from '../failures.js';
import { isTracing } from '../spans.js';
import { LoadResult, ToWorker } from '../wire/protocol.js';
import { pack } from '../wire/values.js';
import type { Script } from './script.js';
import type { Worker } from './worker.js';

interface Loading {
  readonly script: Script;
  readonly waiters: Set<Attempt>;
  readonly timer: NodeJS.Timeout | undefined;
}

/** The tasks that one worker has loaded. An attempt waits here, on the host, while its task loads. */
export class Modules implements Placement {
  readonly #loaded = new Set<Script>();
  readonly #loading = new Map<number, Loading>();
  /** How many attempts are waiting. */
  waiting = 0;

  constructor(private readonly worker: Worker) {}

  get busy(): boolean {
    return this.#loading.size > 0;
  }

  has(script: Script): boolean {
    return this.#loaded.has(script);
  }

  load(script: Script, waiter?: Attempt): void {
    if (this.has(script)) return;
    const loading = this.#loading.get(script.id) ?? this.#begin(script);
    if (!waiter) return;
    loading.waiters.add(waiter);
    waiter.placement = this;
    this.waiting++;
  }

  /** The worker has answered. */
  settle(id: number, result: LoadResult, error: Error): void {
    const loading = this.#loading.get(id);
    if (!loading) return;
    if (result !== LoadResult.Ok) {
      // Before the failure is heard, so that a retry does not come back here.
      if (result === LoadResult.Spoiled) this.worker.retire();
      return this.#fail(loading, error);
    }
    this.#loaded.add(loading.script);
    this.worker.pool.loaded(loading.script);
    for (const attempt of this.#end(loading)) this.worker.proceed(attempt, loading.script);
    this.worker.changed();
  }

  /** The worker is lost. With a `fault`, loading was the cause; without, the waiters can try elsewhere. */
  lose(fault: Error | undefined): void {
    for (const loading of this.#loading.values()) {
      if (fault) this.#fail(loading, fault);
      else for (const attempt of this.#end(loading)) this.worker.giveBack(attempt);
    }
  }

  abort(attempt: Attempt): void {
    for (const { waiters } of this.#loading.values()) if (waiters.delete(attempt)) this.waiting--;
    attempt.gone();
    this.worker.changed();
  }

  kill(attempt: Attempt): void {
    this.abort(attempt);
  }

  #begin(script: Script): Loading {
    const { startTimeout, name } = this.worker.pool.settings;
    const timer = startTimer(startTimeout, () =>
      setImmediate(() => {
        if (this.#loading.get(script.id) !== loading) return;
        this.worker.retire({ hung: true });
        this.#fail(loading, notReady(name, startTimeout));
      }),
    )?.unref();
    const loading: Loading = { script, waiters: new Set(), timer };
    this.#loading.set(script.id, loading);
    this.worker.post(ToWorker.Load, 0, script.id, Number(isTracing()), pack(script.address));
    return loading;
  }

  #fail(loading: Loading, error: Error): void {
    loading.script.failed(error);
    for (const attempt of this.#end(loading)) attempt.fail('crashed', wouldNotLoad(attempt.name, error));
    this.worker.changed();
  }

  #end({ script, waiters, timer }: Loading): Set<Attempt> {
    clearTimeout(timer);
    this.#loading.delete(script.id);
    this.waiting -= waiters.size;
    return waiters;
  }
}
