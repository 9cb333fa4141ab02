import type * as Comlink from 'comlink';
import { Endpoint, type Reply, type Surface } from './endpoint.js';

/** The host's side of the calls to one incarnation of an actor. */
export class ActorClient {
  readonly #endpoint: Endpoint;
  readonly #remote: Comlink.Remote<Surface>;

  constructor({ wrap }: typeof Comlink, send: (message: object) => void) {
    this.#endpoint = new Endpoint(send);
    this.#remote = wrap<Surface>(this.#endpoint);
  }

  /** If the actor dies, this never settles: the mailbox answers instead. */
  invoke(method: string, args: unknown[]): Promise<Reply> {
    return this.#remote.invoke(method, args);
  }

  receive(message: unknown): void {
    this.#endpoint.deliver(message);
  }
}
