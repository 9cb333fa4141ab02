/** How the state of a run gets onto whichever error ends it. */
import { ignore } from '../../../supervisor/base/deferred.js';
import { now } from '../../../supervisor/base/clock.js';
import { fieldOf, toError } from '../../../supervisor/base/errors.js';
import { annotate, layoutOf, setErrorField } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import { hasLeft } from '../leaving.js';
import { LIMITS } from '../limits.js';
import { withEngine } from '../sandbox/shared-engine.js';
import { own, put, type Fields } from '../values/data.js';
import { inputOf } from './computed.js';
import { showToCaller } from './nested.js';
import type { State } from './state.js';

/** Errors get logged, and a state is not for logs. A Map crosses threads, but is `{}` as JSON. */
type Holder = Map<'value', Fields> & { [KEPT_HERE]?: Fields };

/**
 * The error that stops a run goes to each descendant that is running in a worker, as the cause of its cancel. So a
 * large state is then put where no clone finds it.
 */
const KEPT_HERE = Symbol.for('overtree.workflow.state');
const SMALL_BYTES = 8192;

/** A copy for the host is due once it costs no more than `SMALL_BYTES` for each change, plus this many times the growth. */
const GROWTH_FACTOR = 16;

/** The run that each error has ended, as one object may be thrown in many. A frozen error has its state only here. */
const ended = new WeakMap<object, { executionId: string; holder: Holder; at: number }>();

/**
 * The state that a workflow had reached when its run failed, timed out or was cancelled. A fan-out that had not
 * ended has its finished items at its `store`, and a nested workflow its own state so far.
 * Undefined for any other error, and for a run that never began.
 */
export function partialResult<State extends object = Record<string, unknown>>(
  error: unknown,
): Partial<State> | undefined {
  const holder = fieldOf(Object(error) as object, 'workflowState') ?? ended.get(error as object)?.holder;
  if (!(holder instanceof Map)) return undefined;
  return ((holder as Holder)[KEPT_HERE] ?? holder.get('value')) as Partial<State> | undefined;
}

/**
 * Runs `work`, which changes `state`. The runtime puts the holder on the error of a timeout or a cancel before the
 * run hears of either, so the holder is filled in afterwards, without a wait. That cannot reach the host from a
 * worker, which is why the host is also sent a copy now and then, at a cost that is linear in all.
 */
export async function keepingPartialResult(
  ctx: TaskContext,
  state: State,
  work: () => Promise<Fields>,
): Promise<Fields> {
  const holder: Holder = new Map();
  const began = now();
  let [changes, savedBytes] = [0, 0];
  const save = (fields: Fields): void => {
    [changes, savedBytes] = [0, state.bytes];
    annotate(ctx, { workflowState: holder.set('value', fields) });
  };
  const onAbort = (): void => {
    state.onChange = undefined;
    if (hasLeft(ctx)) return holder.clear();
    holder[KEPT_HERE] = withComputed(state);
    if (state.bytes > SMALL_BYTES) holder.clear();
    else holder.set('value', holder[KEPT_HERE]);
  };
  const tellCaller = showToCaller(ctx, {
    get bytes() {
      return state.bytes;
    },
    soFar: (isLast) => (isLast ? withComputed(state) : state.soFar()),
  });
  state.onChange = () => {
    tellCaller?.();
    if (++changes * SMALL_BYTES + (state.bytes - savedBytes) * GROWTH_FACTOR >= state.bytes)
      save(state.soFar());
  };
  save(state.soFar());
  ctx.signal.addEventListener('abort', onAbort, { once: true });

  try {
    // If it will not start, whatever needs it says so.
    if ([...state.computed.values()].some(({ transform }) => transform))
      await withEngine(ignore).catch(ignore);
    const result = await work();
    // The runtime may yet find that it came too late.
    holder.set('value', result);
    return result;
  } catch (thrown) {
    if (ctx.signal.aborted) throw thrown;
    // The expression that failed may have broken the engine.
    if (state.computed.size > 0) await withEngine(ignore).catch(ignore);
    save(withComputed(state));
    throw claim(toError(thrown), ctx.execution.id, began, holder);
  } finally {
    ctx.signal.removeEventListener('abort', onAbort);
  }
}

/** A computed field is left out if it fails on the state as it is, needs one that does, or comes too late for its turn. */
function withComputed(state: State): Fields {
  const { computed, scope } = state;
  const fields = state.soFar(true);
  const until = now() + LIMITS.expressionMs;
  const isMissing = (name: string): boolean => computed.has(name) && !Object.hasOwn(fields, name);
  for (const field of computed.values()) {
    if (field.needs.some(isMissing) || now() > until) continue;
    const input = inputOf(field, scope.inputs, (name) => own(fields, name));
    try {
      put(
        fields,
        field.name,
        (field.transform ? field.transform.valueNow({ inputs: scope.inputs, input }) : input) ?? null,
      );
    } catch {
      // The error that ended the run is the one to report.
    }
  }
  return fields;
}

/** The error with this run's state. It is copied first if it has ended another run meanwhile, not one within this. */
function claim(thrown: Error, executionId: string, began: number, holder: Holder): Error {
  const owner = ended.get(thrown);
  const isFree = !owner || owner.at < began || `${owner.executionId}.`.startsWith(`${executionId}.`);
  const error = isFree ? thrown : copyOf(thrown);
  ended.set(error, { executionId, holder, at: now() });
  Reflect.set(error, 'workflowState', holder);
  return error;
}

function copyOf(error: Error): Error {
  const copy = Object.setPrototypeOf(new Error(), Object.getPrototypeOf(error) as object) as Error;
  const { enumerable, hidden, computed } = layoutOf(error);
  for (const key of enumerable) setErrorField(copy, key, fieldOf(error, key), true);
  for (const key of [...hidden, ...computed]) setErrorField(copy, key, fieldOf(error, key), false);
  return copy;
}
