/** The watchdog's way into the main thread of its process. No port is opened, and nothing is loaded until it is used. */
import type { Session } from 'node:inspector';
import { LOOK, type InspectorReply, type InspectorRequest, type Sighting } from '../wire/protocol.js';

function connect(): Session {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  session.connectToMainThread();
  return session;
}

/** Passes on the host's requests, over one session that lasts until `disconnect`. */
export class InspectorRelay {
  #session: Session | undefined;

  async post({ id, method, params }: InspectorRequest): Promise<InspectorReply> {
    try {
      return { id, result: await post((this.#session ??= connect()), method, params) };
    } catch (error) {
      return { id, error: { message: (error as Error).message } };
    }
  }

  disconnect(): void {
    this.#session?.disconnect();
    this.#session = undefined;
  }
}

/** Where the main thread is. It stays pending for as long as that is in a native call. */
export async function look(): Promise<Sighting | undefined> {
  const session = connect();
  try {
    return ((await post(session, LOOK.method, LOOK.params)) as { result: { value?: Sighting } }).result.value;
  } finally {
    session.disconnect();
  }
}

/** A reply interrupts this thread too, so it only settles a promise. */
function post(session: Session, method: string, params: object | undefined): Promise<unknown> {
  return new Promise((resolve, reject) =>
    session.post(method, params, (error, result) => (error ? reject(error) : resolve(result))),
  );
}
