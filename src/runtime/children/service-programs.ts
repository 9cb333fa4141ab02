import { SupervisorError } from '../../../supervisor/base/errors.js';
import type { Site } from '../../../supervisor/spec.js';
import { execFor, type ExecOwner, type ExecRequest } from '../../../workers/context/exec.js';
import { Execs } from '../programs/execs.js';

/** The programs of one life of a service. */
export class ServicePrograms implements ExecOwner {
  readonly exec = execFor(this);
  readonly #execs = new Execs();
  readonly #path: string;
  #live = true;

  /** @param awaitAtStop Has the supervisor's stop wait for them, as a tree that is killed does not wait for a start. */
  constructor({ path, signal }: Site, awaitAtStop: (gone: Promise<unknown>) => void) {
    this.#path = path;
    signal.addEventListener('abort', () => awaitAtStop(this.end()));
  }

  get live(): boolean {
    return this.#live;
  }

  get aborted(): boolean {
    return !this.#live;
  }

  ask(request: ExecRequest): Promise<unknown> {
    return this.#execs.request(request);
  }

  /** Resolves when they are dead. */
  end(): Promise<void> {
    const path = this.#path;
    this.#live = false;
    return this.#execs.end(
      new SupervisorError('ERR_TASK_CANCELLED', `Child "${path}", which ran the program, has stopped.`, {
        path,
      }),
    );
  }
}
