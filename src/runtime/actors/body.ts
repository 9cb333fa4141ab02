/** An actor's side of its calls. An actor is a task that never returns, and its messages are comlink's. */
import { isThenable } from '../../../supervisor/base/deferred.js';
import { toError } from '../../../supervisor/base/errors.js';
import { misuse, suggest } from '../../../supervisor/base/options.js';
import type { Context, TaskContext } from '../../../workers/context/context.js';
import type { MethodReply, Surface } from '../../../workers/guest/method-calls.js';
import type { Body } from '../../../workers/task/definition.js';
import { disownNamesakes, type ErrorClass } from '../../../workers/values/error-classes.js';
import { Endpoint } from './endpoint.js';

/** An actor's first reply: `create` has resolved. */
const READY = 'ready';

type Instance = Record<PropertyKey, unknown>;

export function actorBody(
  name: string,
  create: (args: unknown, context: TaskContext) => unknown,
  errors: readonly ErrorClass[],
): Body {
  return {
    async run(args, given) {
      const context = given as Context;
      const { uplink } = context;
      const { expose } = await import('comlink');
      const instance = (await create(args, context)) as Instance;
      if (Object(instance) !== instance)
        throw misuse(`"create" of actor "${name}" must return an object with methods.`);

      const endpoint = new Endpoint((message) => uplink.reply(message));
      const surface: Surface = {
        invoke(method, values, within) {
          if (!within) return invoke(name, errors, instance, method, values);
          return new Promise((resolve) =>
            within(() => resolve(invoke(name, errors, instance, method, values))),
          );
        },
      };
      expose(surface, endpoint);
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

function invoke(
  actor: string,
  errors: readonly ErrorClass[],
  instance: Instance,
  method: string,
  args: unknown[],
): MethodReply | Promise<MethodReply> {
  const failed = (thrown: unknown): MethodReply => {
    disownNamesakes(thrown, errors);
    return { error: toError(thrown) };
  };
  try {
    const member = instance[method];
    if (
      typeof member !== 'function' ||
      method === 'constructor' ||
      member === Reflect.get(Object.prototype, method)
    )
      throw misuse(`Actor "${actor}" has no method "${method}". ${suggest(method, methodsOf(instance))}`);
    const result: unknown = member.apply(instance, args);
    return isThenable(result)
      ? Promise.resolve(result).then((value) => ({ value }), failed)
      : { value: result };
  } catch (thrown) {
    return failed(thrown);
  }
}

function methodsOf(instance: object | null): string[] {
  if (instance === null || instance === Object.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(instance)).filter(
    ([key, { value }]) => typeof value === 'function' && key !== 'constructor',
  );
  return [...own.map(([key]) => key), ...methodsOf(Object.getPrototypeOf(instance) as object | null)];
}
