/** An actor's side of its calls. An actor is a task that never returns, and its messages are comlink's. */
import { toError } from '../../../supervisor/base/errors.js';
import { misuse, suggest } from '../../../supervisor/base/options.js';
import type { Context, TaskContext } from '../../../workers/context/context.js';
import type { Body } from '../../../workers/task/definition.js';
import { disownNamesakes, type ErrorClass } from '../../../workers/values/error-classes.js';
import { cannotCross } from '../../../workers/values/errors.js';
import { Endpoint, READY, type Reply, type Surface } from './endpoint.js';

type Instance = Record<PropertyKey, unknown>;

export function actorBody(
  name: string,
  create: (args: unknown, context: TaskContext) => unknown,
  errors: readonly ErrorClass[],
): Body {
  return {
    async run(args, context) {
      const { uplink } = context as Context;
      const { expose } = await import('comlink');
      const instance = (await create(args, context)) as Instance;
      if (Object(instance) !== instance)
        throw misuse(`"create" of actor "${name}" must return an object with methods.`);

      const endpoint = new Endpoint((message) => {
        try {
          uplink.reply(message);
        } catch (thrown) {
          uplink.reply({
            ...message,
            value: { error: cannotCross(name, 'result', thrown, '.value.value') },
          });
        }
      });
      expose(
        { invoke: (method, values) => invoke(name, errors, instance, method, values) } satisfies Surface,
        endpoint,
      );
      uplink.reply(READY);
      try {
        for (;;) endpoint.deliver(await context.receive());
      } finally {
        const dispose = instance[Symbol.asyncDispose] ?? instance[Symbol.dispose];
        if (typeof dispose === 'function') await dispose.call(instance);
      }
    },
  };
}

/** Never throws, because comlink would keep only an error's name, message and stack. */
async function invoke(
  actor: string,
  errors: readonly ErrorClass[],
  instance: Instance,
  method: string,
  args: unknown[],
): Promise<Reply> {
  try {
    const member = instance[method];
    if (
      typeof member !== 'function' ||
      method === 'constructor' ||
      member === Reflect.get(Object.prototype, method)
    ) {
      throw misuse(`Actor "${actor}" has no method "${method}". ${suggest(method, methodsOf(instance))}`);
    }
    return { value: await member.apply(instance, args) };
  } catch (thrown) {
    disownNamesakes(thrown, errors);
    return { error: toError(thrown) };
  }
}

function methodsOf(instance: object | null): string[] {
  if (instance === null || instance === Object.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(instance)).filter(
    ([key, { value }]) => typeof value === 'function' && key !== 'constructor',
  );
  return [...own.map(([key]) => key), ...methodsOf(Object.getPrototypeOf(instance) as object | null)];
}
