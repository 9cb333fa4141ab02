import type { Endpoint as ComlinkEndpoint } from 'comlink';

type Listener = (event: { data: unknown }) => void;

/** A comlink endpoint on a task's own messages, so that actors need no channel of their own. */
export class Endpoint implements ComlinkEndpoint {
  #listener: Listener | undefined;

  constructor(readonly postMessage: (message: object) => void) {}

  addEventListener(_: string, listener: unknown): void {
    this.#listener = listener as Listener;
  }

  removeEventListener(): void {
    this.#listener = undefined;
  }

  deliver(data: unknown): void {
    this.#listener?.({ data });
  }
}
