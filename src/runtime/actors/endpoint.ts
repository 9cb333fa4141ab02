import type { Endpoint as ComlinkEndpoint } from 'comlink';

/** An actor's first message: `create` has resolved. */
export const READY = 'ready';

export interface Reply {
  readonly value?: unknown;
  readonly error?: Error;
}

/** What comlink exposes of an actor. */
export interface Surface {
  invoke(method: string, args: unknown[]): Promise<Reply>;
}

type Listener = (event: { data: unknown }) => void;

/** A comlink endpoint on a task's own messages, so that actors need no channel of their own. */
export class Endpoint implements ComlinkEndpoint {
  readonly #listeners = new Set<Listener>();

  constructor(readonly postMessage: (message: object) => void) {}

  addEventListener(_: string, listener: unknown): void {
    this.#listeners.add(listener as Listener);
  }

  removeEventListener(_: string, listener: unknown): void {
    this.#listeners.delete(listener as Listener);
  }

  deliver(data: unknown): void {
    for (const listener of this.#listeners) listener({ data });
  }
}
