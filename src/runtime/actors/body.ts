/** An actor's side of its calls. An actor is a task that never returns, and its messages are comlink's. */
import { ignore, isThenable } from '../../../supervisor/base/deferred.js';
import { toError } from '../../../supervisor/base/errors.js';
import { misuse, suggest } from '../../../supervisor/base/options.js';
import type { Context } from '../../../workers/context/context.js';
import type { KeyedCall, MethodReply, Surface } from '../../../workers/guest/method-calls.js';
import type { Body } from '../../../workers/task/definition.js';
import { disownNamesakes, type ErrorClass } from '../../../workers/values/error-classes.js';
import type { ActorContext } from './context.js';
import { Endpoint } from './endpoint.js';
import { KeyedObjects, type KeyedSettings, type Maker } from './keyed/objects.js';
import { SoleObject } from './sole-object.js';

/** An actor's first reply: `create` has resolved. */
const READY = 'ready';

type Instance = Record<PropertyKey, unknown>;

/** What a worker of a keyed actor gets in place of the child's `args`. */
export interface KeyedInput {
  readonly '~overtree.keyed': KeyedSettings;
  readonly args: unknown;
}

type Create = (args: unknown, context: ActorContext) => unknown;

export function actorBody(name: string, create: Create, errors: readonly ErrorClass[]): Body {
  const makerFor = (args: unknown): Maker<Instance> => ({
    async create(context) {
      const instance = await create(args, context);
      if (Object(instance) === instance) return instance as Instance;
      throw misuse(`"create" of actor "${name}" must return an object with methods.`);
    },
    async dispose(instance) {
      const dispose = instance[Symbol.asyncDispose] ?? instance[Symbol.dispose];
      if (typeof dispose === 'function') await dispose.call(instance);
    },
  });

  async function runOne(args: unknown, context: Context, serve: Serve): Promise<void> {
    const sole = new SoleObject(context, makerFor(args));
    await sole.create();
    try {
      await serve((method, values) => {
        const reply = sole.use((instance) => invoke(name, errors, instance, method, values));
        return sole.stale ? Promise.resolve(reply).catch((thrown) => failure(thrown, errors)) : reply;
      });
    } finally {
      await sole.dispose();
    }
  }

  /**
   * It is asked to stop by messages, and not by its signal, so that its objects can still make calls as they go. The first
   * says to let them go, and the second that no more calls will come.
   */
  async function runKeyed(input: KeyedInput, context: Context, serve: Serve): Promise<void> {
    const objects = new KeyedObjects(context, input['~overtree.keyed'], makerFor(input.args));
    // Before it serves, after which `receive` gives its calls.
    context.receive().then(() => objects.letGo(), ignore);
    const stopped = context.receive().then(() => objects.close());
    const serving = serve((method, values, keyed) => {
      const reply = objects.use(keyed!, (instance) => invoke(name, errors, instance, method, values));
      return isThenable(reply) ? Promise.resolve(reply).catch((thrown) => failure(thrown, errors)) : reply;
    });
    await Promise.race([stopped, serving]);
  }

  return {
    async run(input, given) {
      const context = given as Context;
      const { expose } = await import('comlink');
      const serve: Serve = async (dispatch) => {
        const { uplink } = context;
        const endpoint = new Endpoint((message) => uplink.reply(message));
        const surface: Surface = {
          invoke(method, values, within, keyed) {
            if (!within) return dispatch(method, values, keyed);
            return new Promise((resolve) => within(() => resolve(dispatch(method, values, keyed))));
          },
        };
        expose(surface, endpoint);
        uplink.reply(READY);
        for (;;) endpoint.deliver(await context.receive());
      };
      const isKeyed = Object.hasOwn(Object(input) as object, '~overtree.keyed' satisfies keyof KeyedInput);
      await (isKeyed ? runKeyed(input as KeyedInput, context, serve) : runOne(input, context, serve));
    },
  };
}

/** Has comlink give each call to `dispatch`, until the actor is told to stop. */
type Serve = (
  dispatch: (
    method: string,
    args: unknown[],
    keyed: KeyedCall | undefined,
  ) => MethodReply | Promise<MethodReply>,
) => Promise<never>;

function failure(thrown: unknown, errors: readonly ErrorClass[]): MethodReply {
  disownNamesakes(thrown, errors);
  return { error: toError(thrown) };
}

function invoke(
  actor: string,
  errors: readonly ErrorClass[],
  instance: Instance,
  method: string,
  args: unknown[],
): MethodReply | Promise<MethodReply> {
  const failed = (thrown: unknown): MethodReply => failure(thrown, errors);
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
