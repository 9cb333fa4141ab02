/** How the items of a fan-out become calls. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { toError } from '../../../supervisor/base/errors.js';
import { defineTaskWith, isInRun } from '../../extension.js';
import type { MapOptions, Mapping, TaskContext } from '../../index.js';
import { standardSchema, type Validate } from '../../shared/standard-schema.js';
import type { Fields } from '../values/data.js';
import { faultsAsIssues } from '../values/inputs.js';
import type { SubAgentTask } from './step.js';

type Checked = StandardSchemaV1.Result<Fields>;

/** An item's inputs, or what is wrong with them, or why they could not be worked out. */
type Prepared = Checked | { readonly thrown: Error };

/**
 * Runs `body` for each of `indexes`, which count up from 0.
 *
 * The parent does nothing until the last item has settled, and items only read their inputs. So an item is called with
 * its index alone, and shares the parent's data. In a run it is called with its inputs, as the journal knows it by them.
 */
export function mapItems(
  ctx: TaskContext,
  body: SubAgentTask,
  indexes: Iterable<number>,
  inputsOf: (index: number) => Promise<Checked>,
  options: MapOptions,
): Mapping<unknown, Fields> {
  const check = faultsAsIssues((index) => inputsOf(index as number));
  const inRun = isInRun(ctx);
  const task = defineTaskWith({ paced: true })({
    name: body.name,
    input: standardSchema<unknown, Fields>({}, inRun ? (given) => accept(given as Prepared) : check),
    run: (given, itemCtx) => body.run(given, itemCtx),
  });
  return ctx.map(task, inRun ? prepare(ctx, indexes, check) : indexes, options);
}

/** One at a time, so that a replay reads the clock and random numbers in the same order. */
async function* prepare(
  ctx: TaskContext,
  indexes: Iterable<number>,
  check: Validate<Fields>,
): AsyncGenerator<Prepared> {
  for (const index of indexes) {
    yield await Promise.resolve(check(index)).catch((thrown: unknown) => {
      ctx.throwIfCancelled();
      return { thrown: toError(thrown) };
    });
  }
}

function accept(prepared: Prepared): Checked {
  if ('thrown' in prepared) throw prepared.thrown;
  return prepared;
}
