/** The steps that choose or repeat other steps. */
import { toData, type Data } from '../data.js';
import { Fault } from '../errors.js';
import { DEFAULTS, LIMITS } from '../limits.js';
import { compileItems, enterLoop, ITEM_FIELDS, loopFields } from './loop.js';
import type { StepCompiler } from './step.js';

export const conditional: StepCompiler<'conditional'> = (spec, site, { templates, steps }) => {
  const condition = templates.expression(spec.condition, site.at('condition'));
  const [ifSo, otherwise] = [steps(spec.then, site.at('then')), steps(spec.else, site.at('else'))];
  return async (frame) => ((await condition.holds(frame)) ? ifSo(frame) : otherwise(frame));
};

export const foreach: StepCompiler<'foreach'> = (spec, site, { templates, steps }) => {
  const items = compileItems(spec.items, site.at('items'), templates);
  const body = steps(spec.steps, site.at('steps'), loopFields(templates, ITEM_FIELDS));
  return async (frame) => {
    // The body may change the very list that it walks.
    const list = toData(await items(frame), 'items') as Data[];
    for (const [index, item] of list.entries())
      await body(enterLoop(frame, { item, index, total: list.length }));
  };
};

export const whileLoop: StepCompiler<'while_loop'> = (spec, site, { templates, steps }) => {
  const loop = loopFields(templates, ['index']);
  const condition = templates.with({ loop }).expression(spec.condition, site.at('condition'));
  const body = steps(spec.steps, site.at('steps'), loop);
  const most = spec.max_iterations ?? DEFAULTS.maxIterations;
  const fix = `Mend the condition, or raise max_iterations, up to ${LIMITS.iterations}.`;
  return async (frame) => {
    for (let index = 0; ; index++) {
      const pass = enterLoop(frame, { index });
      if (!(await condition.holds(pass))) return;
      if (index === most)
        throw new Fault(`The condition still holds after ${most} passes. ${fix}`, 'ERR_LIMIT');
      await body(pass);
    }
  };
};
