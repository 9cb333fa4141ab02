import { suggest } from '../../../supervisor/base/options.js';
import { errorData, type Fields } from '../values/data.js';
import type { FileLocation } from '../file/location.js';
import { mismatch } from '../values/inputs.js';
import { unlessLeft } from '../leaving.js';
import { DEFAULTS } from '../limits.js';
import { showing, type ItemEvent, type ItemStatus } from '../progress.js';
import { isRunOutOfTokens } from '../budget.js';
import { callOptions } from './call-options.js';
import { recordFailedItems } from './failed-items.js';
import { mapItems } from './item-calls.js';
import { ItemResults } from './item-results.js';
import { compileItems, enterLoop, ITEM_FIELDS, loopFields } from './loop.js';
import { ERROR_FIELDS, ItemFailures } from './on-error.js';
import type { StepCompiler, SubAgentTask } from './step.js';

/** Each item is a child task, so the runtime does the limiting, timing and cancelling. */
export const parallelForeach: StepCompiler<'parallel_foreach'> = (
  spec,
  place,
  { library, templates, target, steps },
) => {
  const items = compileItems(spec.items, place.at('items'), templates);
  const body = library.subAgentTask(spec.sub_agent_task, place.at('sub_agent_task'))!;
  const loop = loopFields(templates, ITEM_FIELDS);
  const inputs = templates.with({ loop }).value(spec.inputs, place.at('inputs'));
  const onError = spec.on_error && steps(spec.on_error, place.at('on_error'), { loop, error: ERROR_FIELDS });
  if (body) checkInputs(spec.inputs ?? {}, body, place.at('inputs'));
  const store = target(spec.store, place.at('store'));
  const step = spec.id ?? spec.sub_agent_task;
  const options = {
    concurrency: spec.max_parallel ?? DEFAULTS.maxParallel,
    // In order, one slow item would hold back those far behind it.
    ordered: false,
    ...callOptions(spec, DEFAULTS.timeoutSeconds),
  };

  return async (scope) => {
    const { ctx } = scope;
    const list = await items(scope);
    const total = list.length;
    const statuses = new Array<ItemStatus>(total).fill('pending');
    const results = store && new ItemResults(scope.state, store, total);
    const failures = onError && new ItemFailures();
    const scopeOf = (index: number) => enterLoop(scope, { item: list[index]!, index, total });
    const report = (index: number, status: ItemEvent['status'], more?: Partial<ItemEvent>): void => {
      statuses[index] = status;
      const event: ItemEvent = { step, index, total, item: list[index], status, ...more };
      ctx.emit('workflow.item', event);
    };

    const inputsOf = async (index: number) => {
      report(index, 'running');
      return body.inputs.check(await inputs(scopeOf(index)));
    };

    // Once the run's tokens are spent no item starts, but those in progress may have been paid for, and go on.
    let outOfTokens: Error | undefined;
    function* indexes(): Generator<number> {
      for (let index = 0; index < total && !outOfTokens; index++) yield index;
    }

    let failed = 0;
    const gather = async (): Promise<void> => {
      const outcomes = mapItems(ctx, body, indexes(), inputsOf, options);
      for await (const { index, status, value, error, replayed } of outcomes) {
        results?.set(index, {
          index,
          item: list[index]!,
          status,
          ...(error ? { error: errorData(error) } : { value }),
        });
        if (error) failed++;
        if (error) failures?.add(index, error);
        if (error && isRunOutOfTokens(error, ctx)) outOfTokens ??= error;
        // Last, as a listener may cancel the run, and its partial result must then have this item.
        report(index, status, { ...(error && { error }), ...(replayed && { replayed }) });
      }
    };
    await showing({ executionId: ctx.execution.id, step, statuses }, () => unlessLeft(ctx, gather()));
    // A map that is cancelled ends early, and does not throw.
    ctx.throwIfCancelled();
    if (outOfTokens) throw outOfTokens;
    results?.store();
    if (failed > 0) await recordFailedItems(ctx, step, failed, total);

    for (const [index, error] of failures?.inOrder() ?? []) {
      const jump = await onError!({ ...scopeOf(index), error });
      if (jump) return jump;
    }
    return undefined;
  };
};

/** The names are known before anything runs, and so is the type of whatever is not a template. */
function checkInputs(given: Fields, { name, inputs }: SubAgentTask, place: FileLocation): void {
  for (const [key, value] of Object.entries(given)) {
    const type = inputs.specs.get(key)?.type;
    const isKnownNow = value !== null && !(typeof value === 'string' && value.includes('{{'));
    const complaint = type && isKnownNow && mismatch(type, value);
    if (complaint) place.at(key).report(`The input "${key}" of "${name}" ${complaint}.`);
    if (!inputs.names.includes(key))
      place.at(key).key.report(`"${name}" has no input "${key}". ${suggest(key, inputs.names)}`);
  }
  for (const key of inputs.required.filter((required) => !Object.hasOwn(given, required)))
    place.key.report(
      `"${name}" requires the input "${key}". Add it under "inputs", such as ${key}: "{{ loop.item }}".`,
    );
}
