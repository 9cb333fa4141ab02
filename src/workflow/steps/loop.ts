/** What the three loops share. */
import { show } from '../../../supervisor/base/errors.js';
import type { Data, Fields } from '../values/data.js';
import { Fault } from '../errors.js';
import type { ExpressionScope } from '../expressions/expression.js';
import type { Template, Templates } from '../expressions/template.js';
import type { FileLocation } from '../file/location.js';
import { LIMITS } from '../limits.js';
import type { StepScope } from './step.js';

export const ITEM_FIELDS = ['item', 'index', 'total'];

/** The fields of `loop` in a new loop. Inside another, `parent` is the outer one's. */
export function loopFields(outside: Templates, fields: readonly string[]): readonly string[] {
  return outside.vocabulary.loop ? [...fields, 'parent'] : fields;
}

export function enterLoop(scope: StepScope, loop: Fields): StepScope {
  return { ...scope, loop: scope.loop ? { ...loop, parent: scope.loop } : loop };
}

export function compileItems(
  items: string | Data[],
  place: FileLocation,
  templates: Templates,
): Template<Data[]> {
  if (typeof items !== 'string') return templates.value(items, place) as Template<Data[]>;
  const expression = templates.expression(items, place);
  return async (scope: ExpressionScope) => {
    const list = await expression.value(scope);
    if (!Array.isArray(list))
      throw expression.blame(new Fault(`The items must be an array; got ${show(list)}.`));
    if (list.length <= LIMITS.iterations) return list;
    const message = `${list.length} items are over the limit of ${LIMITS.iterations}. Group them.`;
    throw expression.blame(new Fault(message, 'ERR_LIMIT'));
  };
}
