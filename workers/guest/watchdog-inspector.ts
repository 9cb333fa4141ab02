import type { Session } from 'node:inspector';
import { connectToMainThread } from '../util/inspector-session.js';
import { sight, type InspectorReply, type InspectorRequest, type Sighting } from '../wire/sighting.js';

/** The watchdog's way into the main thread of its process. Nothing is loaded until it is used. */
export class WatchdogInspector {
  /** The host's, which lasts until `disconnect`. */
  #session: Session | undefined;

  /** @param allowed What `mayInspect` says on the main thread. This one was started without the flags that decide it. */
  constructor(private readonly allowed: boolean) {}

  /** Passes on a request of the host's. */
  async relay({ id, method, params }: InspectorRequest): Promise<InspectorReply> {
    try {
      return {
        id,
        result: await post((this.#session ??= connectToMainThread(this.allowed)), method, params),
      };
    } catch (error) {
      return { id, error: { message: (error as Error).message } };
    }
  }

  disconnect(): void {
    this.#session?.disconnect();
    this.#session = undefined;
  }

  /** Where the main thread is. It stays pending for as long as that is in a native call. */
  async look(): Promise<Sighting | undefined> {
    const session = connectToMainThread(this.allowed);
    try {
      return await sight((method, params) => post(session, method, params));
    } finally {
      session.disconnect();
    }
  }
}

/** A reply interrupts this thread too, so it only settles a promise. */
function post(session: Session, method: string, params: object | undefined): Promise<unknown> {
  return new Promise((resolve, reject) =>
    session.post(method, params, (error, result) => (error ? reject(error) : resolve(result))),
  );
}
