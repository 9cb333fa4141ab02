import { ignore } from '../../../supervisor/base/deferred.js';
import { SupervisorError } from '../../../supervisor/base/errors.js';
import type { ExecOrder, ExecRequest, ExecResult } from '../../../workers/context/exec.js';
import { unseal } from '../../../workers/values/values.js';
import { runProgram } from './run.js';

const MOST_AT_ONCE = 1000;
/** One program alone may have more. */
const MOST_INPUT_MB = 256;

interface Running {
  readonly controller: AbortController;
  readonly gone: Promise<void>;
}

/** The programs that one attempt, or one life of a service, runs with `ctx.exec`. */
export class Execs {
  readonly #running = new Map<number, Running>();
  #inputBytes = 0;
  #ended: Error | undefined;

  /** @param stopped Called each time that a program's family has gone. */
  constructor(private readonly stopped: (program: object) => void = ignore) {}

  get busy(): boolean {
    return this.#running.size > 0;
  }

  async request({ id, value }: ExecRequest): Promise<ExecResult | undefined> {
    const order = unseal(value) as ExecOrder | undefined;
    if (!order) return void this.#running.get(id)?.controller.abort();
    if (this.#ended) throw this.#ended;
    const bytes = Buffer.byteLength(order.input ?? '');
    if (this.#running.size >= MOST_AT_ONCE) throw tooMany(`${MOST_AT_ONCE} programs`);
    if (this.#inputBytes > 0 && bytes > 0 && this.#inputBytes + bytes > MOST_INPUT_MB * 2 ** 20)
      throw tooMany(`programs with ${MOST_INPUT_MB} MB of input`);

    const controller = new AbortController();
    const result = runProgram(order, controller.signal);
    const forget = (): void => {
      this.#running.delete(id);
      this.#inputBytes -= bytes;
      this.stopped(controller);
    };
    this.#inputBytes += bytes;
    this.#running.set(id, { controller, gone: result.then(forget, forget) });
    return result;
  }

  /** Kills them all and refuses any more. Resolves when they are dead. */
  async end(reason: Error): Promise<void> {
    this.#ended ??= reason;
    const running = [...this.#running.values()];
    for (const { controller } of running) controller.abort(reason);
    await Promise.all(running.map(({ gone }) => gone));
  }
}

function tooMany(what: string): SupervisorError {
  return new SupervisorError(
    'ERR_LIMIT',
    `exec() runs at most ${what} at once for one caller. Wait for some to end.`,
  );
}
