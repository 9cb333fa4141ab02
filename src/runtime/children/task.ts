import { deferred } from '../../../supervisor/base/deferred.js';
import { anything, invalidOption } from '../../../supervisor/base/options.js';
import type { LeafKind } from '../../../supervisor/spec.js';
import type { Observer } from '../../../workers/context/dispatch.js';
import { checkPlacement, POLICY_RULES, type CallPolicy } from '../../../workers/task/policy.js';
import { findDefinition, type Definition } from '../../../workers/task/definition.js';
import type { Calls } from '../call/calls.js';
import { Resident, type OwnPools } from './resident.js';

const mayWait = (): boolean => true;

function taskRule(value: unknown, name: string): Definition {
  const task = findDefinition(value);
  if (!task || task.traits.hidden)
    throw invalidOption(name, 'a task made by defineTask() or importTask()', value);
  return task;
}

/** `{ task, input?, ...policy }`: it has started when its body has, and exits when it settles. */
export function taskChild(calls: Pick<Calls, 'open' | 'route' | 'serial'>, pools: OwnPools): LeafKind {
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
      if (options.pool !== undefined) pools.get(options.pool);

      return async (site) => {
        const { input } = spec;
        const like = calls.route(task, input, options, { kind: 'resident', pool: undefined, mayWait }).verdict
          .pool;
        const pool = like === undefined || calls.serial ? undefined : pools.own(site.path, like);
        const begun = deferred();
        const observer: Observer = {
          started: begun.resolve,
          settled({ error }) {
            if (error) begun.reject(error);
            site.exit(error ? { kind: 'crashed', error } : { kind: 'clean' });
          },
        };
        const resident = new Resident(calls, pools, { task, input, options, pool, observer, mayWait });
        await resident.start(begun.promise, site.signal);
        return { stop: () => resident.stop(), ...(pool && { kill: () => resident.kill() }) };
      };
    },
  };
}
