import { deferred } from '../../../supervisor/base/deferred.js';
import { anything, invalidOption } from '../../../supervisor/base/options.js';
import type { LeafKind } from '../../../supervisor/spec.js';
import { checkPlacement, POLICY_RULES, type CallPolicy } from '../../../workers/task/policy.js';
import { findDefinition, type Definition } from '../../../workers/task/definition.js';
import { Resident } from './resident.js';
import type { Runtime } from '../runtime.js';

function taskRule(value: unknown, name: string): Definition {
  const task = findDefinition(value);
  if (!task || task.traits.hidden)
    throw invalidOption(name, 'a task made by defineTask() or importTask()', value);
  return task;
}

/** `{ task, input?, ...policy }`: it has started when its body has, and exits when it settles. */
export function taskChild(runtime: Runtime): LeafKind {
  return {
    kind: 'task',
    marker: 'task',
    rules: { ...POLICY_RULES, task: taskRule, input: anything },
    prepare(spec) {
      const task = spec.task as Definition;
      const options: CallPolicy = Object.fromEntries(
        Object.entries(spec).filter(([key]) => key in POLICY_RULES),
      );
      checkPlacement(task, options);
      if (options.pool !== undefined) runtime.pools.get(options.pool);

      return async (site) => {
        const { pool: like } = runtime.router.route(task, spec.input, options, { resident: true }).verdict;
        const pool = like === undefined || runtime.serial ? undefined : runtime.pools.own(site.path, like);
        const begun = deferred();
        const resident = new Resident(
          runtime,
          site,
          pool,
          { task, input: spec.input, options },
          {
            started: begun.resolve,
            settled({ error }) {
              if (error) begun.reject(error);
              site.exit(error ? { kind: 'crashed', error } : { kind: 'clean' });
            },
          },
        );
        await resident.start(begun.promise);
        return { stop: () => resident.stop(), ...(pool && { kill: () => resident.kill() }) };
      };
    },
  };
}
