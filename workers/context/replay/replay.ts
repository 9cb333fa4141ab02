/**
 * The side of a run that is with a task's body, wherever that runs. It names each child, so that the host can store its
 * outcome, and gives a body that runs again the outcomes that are stored. An attempt that only waits ends with
 * `ERR_RUN_WAITING`, and its parent, or at the top the journal, calls it again when the wait is over.
 */
import { ignore } from '../../../supervisor/base/deferred.js';
import { textOf, toError } from '../../../supervisor/base/errors.js';
import { soon } from '../../../supervisor/base/timers.js';
import type { Definition } from '../../task/definition.js';
import { leftToWait, streamInRun } from '../../task/errors.js';
import type { Execution, Outcome, Status } from '../../task/execution.js';
import type { CallPolicy } from '../../task/policy.js';
import { disownNamesakes, NO_CLASSES, restoreClasses, type ErrorClass } from '../../values/error-classes.js';
import { packToStore, unpack, unpackCopy, type Packed } from '../../values/values.js';
import type { Control, Observer, Pacing } from '../dispatch.js';
import type { Exec } from '../exec.js';
import type { Uplink } from '../uplink.js';
import type { StepContext, WaitOrder } from '../waiting.js';
import { RecordedChild } from './child.js';
import { digestOf, type ChildKind } from './identity.js';
import { NO_SIGNAL, type Kept, type Past } from './protocol.js';
import { Scope, type End } from './scope.js';
import { Heeded, RecordedWait } from './wait.js';

const MOST_CONFLICTS = 100;

type Link = Pick<Uplink, 'request' | 'submit' | 'execution' | 'idempotencyKey' | 'runBrief'>;

export class Replay implements Pacing {
  readonly #scope: Scope;

  /**
   * @param errors The classes that the attempt's task lists.
   * @param leave Ends the attempt with this error.
   */
  constructor(
    private readonly uplink: Link,
    past: Past,
    private readonly errors: readonly ErrorClass[],
    leave: (error: Error) => void,
  ) {
    this.#scope = new Scope(
      (request) => uplink.request(request),
      past,
      uplink.runBrief!.patienceMs,
      (wake) => {
        const reason = leftToWait(uplink.execution.name, wake);
        this.close({ how: 'left', reason });
        leave(reason);
      },
    );
  }

  close(end: End): void {
    this.#scope.close(end);
  }

  /** The attempt is not idle until `work` has settled. */
  busyWith(work: PromiseLike<unknown>): void {
    const done = this.#scope.idleness.work();
    work.then(done, done);
  }

  awaiting<Result>(work: () => Result): () => Result {
    const scope = this.#scope;
    const within = scope.step;
    // Like a step, but with no record, so it adds nothing to its children's paths.
    const step = { path: within?.path ?? '', within };
    return () => {
      const result = scope.inside(step, work);
      const done = scope.idleness.step(step);
      Promise.resolve(result).then(done, done);
      return result;
    };
  }

  holdFor(pause: Promise<void>): void {
    this.busyWith(pause);
    this.#scope.turns.holdFor(pause);
  }

  submit(task: Definition, given: unknown, options: CallPolicy, observer: Observer): Control {
    const { uplink } = this;
    const { name } = task.address;
    let input: Packed;
    try {
      if (options.yields) throw streamInRun(name);
      input = packToStore(name, 'input', given);
    } catch (error) {
      return refuse(uplink.execution, toError(error), observer);
    }
    const copy = unpackCopy(input);
    const child = new RecordedChild(this.#scope, this.#scope.slotFor('task', name, copy), {
      name,
      input,
      options,
      observer,
      submit: (...call) => uplink.submit(task, ...call),
      outcomeOf: (id, { status, value, attempts }) => {
        if (status !== 'ok') restoreClasses(value, [...(task.policy.errors ?? NO_CLASSES), ...this.errors]);
        return outcomeOf(id, status, value, attempts);
      },
    });
    return child.begin(copy, uplink.execution.id);
  }

  /** Gives the recorded outcome of the step of this kind, name and `input`, or else runs `work` and records that. */
  step<Value>(
    kind: ChildKind,
    name: string,
    input: unknown,
    work: (step: StepContext) => Value | PromiseLike<Value>,
  ): Promise<Value> {
    const scope = this.#scope;
    // A step that is told to stop is waited for, as the attempt's code is running until it has.
    let running: Promise<unknown> | undefined;
    return this.#promise<Value>(
      (deliver) => {
        const slot = scope.slotFor(
          kind,
          name,
          unpack(packToStore(name, kind === 'actor' ? 'arguments' : 'input', input)),
        );
        if (slot.position !== undefined) return scope.replay(slot, deliver);
        const idempotencyKey = (): string => digestOf([this.uplink.idempotencyKey, slot.path]);
        const done = scope.idleness.step(slot);
        const keep = (status: Status, value: unknown): void => (
          scope.keep(slot.path, status, value, deliver),
          done()
        );
        running = new Promise((resolve) =>
          resolve(scope.inside(slot, () => work(new Step(idempotencyKey)))),
        ).then(
          (value) => keep('ok', value),
          (thrown: unknown) => (disownNamesakes(thrown, this.errors), keep('error', toError(thrown))),
        );
      },
      () => running,
    );
  }

  wait(order: WaitOrder): Promise<unknown> {
    const scope = this.#scope;
    const { signal } = order;
    let wait: RecordedWait | undefined;
    const promise = this.#promise(
      (deliver) => {
        const slot = scope.slotFor(
          signal === undefined ? 'sleep' : signal === NO_SIGNAL ? 'timeout' : 'signal',
          signal ?? '',
        );
        (wait = new RecordedWait(scope, slot, order, deliver)).begin();
      },
      () => wait?.getUp(),
    );
    promise.onHeed = () => wait?.heed();
    return promise;
  }

  /** A method whose object turns out to be stale, as another host's has saved since, is called again on a fresh one. */
  callActor(name: string, input: unknown, call: () => Promise<unknown>): Promise<unknown> {
    const attempt = (left: number): Promise<unknown> =>
      call().catch((error: Error) =>
        left > 0 && textOf(error, 'code') === 'ERR_SAVE_CONFLICT' ? attempt(left - 1) : Promise.reject(error),
      );
    return this.step('actor', name, input, () => attempt(MOST_CONFLICTS));
  }

  /** `exec`, with each program's outcome recorded. Its folder and environment may differ from one host to the next. */
  exec(exec: Exec): Exec {
    return (file, args, options) =>
      this.step('exec', String(file), [args ?? [], options?.input], () => exec(file, args, options));
  }

  /** Whether `work` settles within `ms`, as the journal keeps time. */
  async endsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
    const over = new AbortController();
    // Unlike a sleep it ends as a failure, so that a retry has the whole time again.
    const limit = this.wait({ signal: NO_SIGNAL, ms, abort: over.signal });
    return Promise.race([
      work.then(
        () => true,
        () => true,
      ),
      limit.then(
        () => false,
        () => false,
      ),
    ]).finally(() => over.abort());
  }

  /**
   * A promise of what `begin` delivers. If the attempt is over first, `whenOver` is called. The promise then rejects if
   * the attempt was told to stop, and otherwise never settles, as there is nobody left to tell.
   */
  #promise<Value>(begin: (deliver: (kept: Kept) => void) => void, whenOver: () => unknown): Heeded<Value> {
    const scope = this.#scope;
    const promise: Heeded<Value> = new Heeded<Value>((resolve, reject) => {
      const stop = (reason: Error): void => void (promise.catch(ignore), reject(reason));
      const { end } = scope;
      // Not at once, or a loop that catches every failure would never let the event loop turn.
      if (end) return void (end.how !== 'left' && soon(() => stop(end.reason)));
      const forget = scope.whenOver(({ how, reason }) => {
        const over = Promise.resolve(whenOver());
        if (how === 'stopped') void over.then(() => stop(reason));
      });
      begin(({ status, value }) => {
        forget();
        if (status === 'ok') return resolve(value as Value);
        restoreClasses(value, this.errors);
        reject(value);
      });
    });
    return promise;
  }
}

/** Few steps ask for their key, and it costs a digest. */
class Step implements StepContext {
  readonly #key: () => string;

  constructor(key: () => string) {
    this.#key = key;
  }

  get idempotencyKey(): string {
    return this.#key();
  }
}

function outcomeOf(id: string, status: Status, value: unknown, attempts: number): Outcome {
  const common = { id, attempts, durationMs: 0, isolation: 'inline' } as const;
  return status === 'ok' ? { ...common, status, value } : { ...common, status, error: value as Error };
}

/** A child that cannot be recorded is never called. It is refused in the same way each time, so that needs no record. */
function refuse(parent: Execution, error: Error, observer: Observer): Control {
  const id = `${parent.id}.0`;
  observer.settled(outcomeOf(id, 'rejected', error, 0));
  return { id, width: 0, output: { open: ignore as never }, send: ignore, cancel: ignore, condemn: ignore };
}
