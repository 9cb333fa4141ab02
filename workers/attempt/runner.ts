import type { StandardSchemaV1 } from '@standard-schema/spec';
import { ignore, isThenable } from '../../supervisor/base/deferred.js';
import { SupervisorError, toError } from '../../supervisor/base/errors.js';
import { contexts, type Context } from '../context/context.js';
import { NO_PAST, type Past } from '../context/replay/protocol.js';
import { Replay } from '../context/replay/replay.js';
import type { TaskOutput } from '../streams/task-output.js';
import type { Prepared } from '../task/resources.js';
import type { Definition } from '../task/definition.js';
import type { FailureStatus } from '../task/execution.js';
import { NO_CLASSES } from '../values/error-classes.js';
import { carryTransferList } from '../values/transfer.js';

/** How a body ended. Only `Threw` is the task's own failure, which a retry might mend. */
export const enum Ending {
  Returned,
  Threw,
  BadInput,
  BadOutput,
  /** Its `setup` failed in its parent's worker. */
  Unloadable,
  /** It is in a run, and only waits. Its body is left where it is. */
  Left,
}

export interface Finisher {
  /** Set if the attempt is a stream. It has not finished until all its items have gone there. */
  readonly output: TaskOutput | undefined;
  /** `value` is an Error unless the body returned. */
  finish(ending: Ending, value: unknown): void;
}

/**
 * Validates, runs and validates again: the same on every thread. Calls `finisher` exactly once, and for a
 * synchronous body without schemas does so before it returns, having made no promise.
 */
export function runTask(task: Prepared, input: unknown, context: Context, finisher: Finisher): void {
  const { body } = task;
  context.begin(task.resource);
  if (context.owner.runBrief) return void runInRun(task, input, context, finisher);
  if (body.input ?? body.output) {
    void contexts
      .run(context, runChecked, task, input, context)
      .then(([ending, value]) => end(context, finisher, ending, value));
    return;
  }

  let result: unknown;
  try {
    result = contexts.run(context, body.run, input, context);
    if (isThenable(result)) {
      return void Promise.resolve(result).then(
        (value) => end(context, finisher, Ending.Returned, value),
        (thrown: unknown) => end(context, finisher, Ending.Threw, toError(thrown)),
      );
    }
  } catch (thrown) {
    return end(context, finisher, Ending.Threw, toError(thrown));
  }
  end(context, finisher, Ending.Returned, result);
}

/** The body's children are recorded, and the attempt ends early if it comes to do nothing but wait. */
async function runInRun(task: Prepared, input: unknown, context: Context, finisher: Finisher): Promise<void> {
  const { owner } = context;
  let past = NO_PAST;
  try {
    if (owner.runBrief!.mustOpen) past = (await context.ask({ type: 'journal', op: 'open' })) as Past;
  } catch (thrown) {
    return finish(context, finisher, Ending.Threw, toError(thrown));
  }
  const [ending, value] = await new Promise<[Ending, unknown]>((resolve) => {
    const leave = (reason: Error): void => (resolve([Ending.Left, reason]), context.abort(reason));
    if (context.live) context.replay = new Replay(owner, past, task.body.errors ?? NO_CLASSES, leave);
    void contexts.run(context, runChecked, task, input, context).then(resolve);
  });
  finish(context, finisher, ending, value);
}

function end(context: Context, finisher: Finisher, ending: Ending, value: unknown): void {
  const { output } = finisher;
  if (!output || ending !== Ending.Returned) return finish(context, finisher, ending, value);
  contexts
    .run(context, () => output.pour(value, context.waits))
    .then(
      () => finish(context, finisher, Ending.Returned, undefined),
      (thrown: unknown) => finish(context, finisher, Ending.Threw, toError(thrown)),
    );
}

function finish(context: Context, finisher: Finisher, ending: Ending, value: unknown): void {
  context.end();
  finisher.finish(ending, value);
}

async function runChecked(
  { name, body }: Prepared,
  input: unknown,
  context: Context,
): Promise<[Ending, unknown]> {
  try {
    const given = body.input ? await body.input['~standard'].validate(input) : { value: input };
    if (given.issues) return [Ending.BadInput, invalid(name, 'input', given.issues)];
    context.throwIfCancelled();
    const result = await body.run(given.value, context);
    const checked = body.output ? await body.output['~standard'].validate(result) : { value: result };
    if (checked.issues) return [Ending.BadOutput, invalid(name, 'output', checked.issues)];
    carryTransferList(result, checked.value);
    return [Ending.Returned, checked.value];
  } catch (thrown) {
    return [Ending.Threw, toError(thrown)];
  }
}

/** How a call ends whose `hints`, `key` or `dedupe` function has thrown. Those see a bad input before its schema does. */
export function failureBeforeStart(
  task: Definition,
  input: unknown,
  thrown: unknown,
): [FailureStatus, Error] {
  const error = findInvalidInput(task, input) ?? toError(thrown);
  return [
    error instanceof SupervisorError && error.code === 'ERR_INVALID_INPUT' ? 'rejected' : 'error',
    error,
  ];
}

/** What the task's schema has against `input`, if it can say so at once. */
function findInvalidInput({ address, body }: Definition, input: unknown): Error | undefined {
  try {
    const result = body?.input?.['~standard'].validate(input);
    if (result instanceof Promise) return void result.catch(ignore);
    return result?.issues && invalid(address.name, 'input', result.issues);
  } catch {
    return undefined;
  }
}

const MOST_ISSUES = 20;

function invalid(
  task: string,
  root: 'input' | 'output',
  found: readonly StandardSchemaV1.Issue[],
): SupervisorError {
  const issues = found.slice(0, MOST_ISSUES).map(({ message, path = [] }) => {
    const keys = path.map((step) => (typeof step === 'object' ? step.key : step));
    return {
      message,
      path: root + keys.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join(''),
    };
  });
  const message = `Task "${task}" has an invalid ${root}: ${issues.map((issue) => `${issue.path}: ${issue.message}`).join('; ')}`;
  const code = root === 'input' ? 'ERR_INVALID_INPUT' : 'ERR_INVALID_OUTPUT';
  return new SupervisorError(code, message, { task, path: issues[0]?.path, issues });
}
