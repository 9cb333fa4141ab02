import { inspect, types } from 'node:util';

/** The codes of the runtime's own errors. Subpaths add theirs, such as `ERR_AGENT_STOPPED`. */
export type ErrorCode =
  | 'ERR_TASK_TIMEOUT'
  | 'ERR_TASK_CANCELLED'
  | 'ERR_WORKER_CRASH'
  | 'ERR_WORKER_START'
  | 'ERR_QUEUE_FULL'
  | 'ERR_CIRCUIT_OPEN'
  | 'ERR_LIMIT'
  | 'ERR_STOPPED'
  | 'ERR_INVALID_INPUT'
  | 'ERR_INVALID_OUTPUT'
  | 'ERR_NOT_CLONEABLE'
  | 'ERR_INVALID_OPTION'
  | 'ERR_CHILD_START'
  | 'ERR_RESTART_LIMIT'
  | 'ERR_CHILD_NOT_FOUND'
  | 'ERR_CHILD_RUNNING'
  | 'ERR_CHILD_EXISTS'
  | 'ERR_NOT_RUNNING'
  | 'ERR_WORKER_NOT_FOUND'
  | 'ERR_NOT_INSPECTABLE'
  | 'ERR_PROGRAM'
  | 'ERR_ACCESS_DENIED'
  | 'ERR_WAIT_TIMEOUT'
  | 'ERR_RUN_WAITING'
  | (`ERR_${string}` & {});

/** What a worker was doing: running JavaScript, idle in its event loop, or `'native'` if it could not be asked. */
export type Activity = 'computing' | 'waiting' | 'native';

/** What the runtime adds to an error of its own, so that the cause can be found. */
export interface Evidence {
  /** The ids that `health()` uses. */
  readonly worker?: string;
  readonly pool?: string;
  /** Of a timeout or deadline in a worker, or a memory kill. */
  readonly activity?: Activity;
  /** Where the worker was, innermost first, one frame to a line. */
  readonly taskStack?: string;
  /** The name of another task, if it was that one's code that held the worker. */
  readonly busyWith?: string;
  /** What the task's `describe` says of the input. Errors that a task throws get it too. */
  readonly about?: unknown;
}

// A bundler or test runner may load this module twice, so the class is known by a shared brand.
const BRAND = Symbol.for('overtree.error');

/** An error raised by the runtime, as opposed to one thrown by a task. Branch on `code`. */
export class SupervisorError extends Error implements Evidence {
  readonly code: ErrorCode;
  /** The name of the task concerned. */
  declare readonly task?: string;
  /** `ERR_WORKER_CRASH`: `'exit'`, `'signal'`, `'memory'`, `'uncaught'` or `'bystander'`. `ERR_PROGRAM`: `'exit'`, `'signal'` or `'start'`. */
  declare readonly reason?: string;
  declare readonly exitCode?: number;
  declare readonly signal?: string;
  /** What a program that `exec` ran had written. They are not enumerable. */
  declare readonly stdout?: string;
  declare readonly stderr?: string;
  /** `ERR_TASK_TIMEOUT`: set if the call was not started, because it could not have kept its deadline. */
  declare readonly shed?: boolean;
  /** The key that a `perKey` limit has refused. No message holds it. */
  declare readonly key?: string;
  /** The path of the child, or of the bad value. */
  declare readonly path?: string;
  declare readonly worker?: string;
  declare readonly pool?: string;
  declare readonly activity?: Activity;
  declare readonly taskStack?: string;
  declare readonly busyWith?: string;
  declare readonly about?: unknown;

  constructor(code: ErrorCode, message: string, details: Record<string, unknown> = {}) {
    super(message, 'cause' in details ? { cause: details.cause } : undefined);
    this.code = code;
    for (const key in details) {
      if (key !== 'cause' && details[key] !== undefined) Reflect.set(this, key, details[key]);
    }
  }

  static {
    Object.defineProperties(this.prototype, {
      name: { value: 'SupervisorError', writable: true, configurable: true },
      [BRAND]: { value: true },
    });
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== SupervisorError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}

export function isError(value: unknown): value is Error {
  // Looking into a Proxy runs its traps, which may throw.
  return types.isNativeError(value) || (!types.isProxy(value) && value instanceof Error);
}

/** What was thrown, as an Error. Anything else becomes the `cause` of one, which takes its fields. */
export function toError(thrown: unknown): Error {
  if (isError(thrown)) return thrown;
  if (typeof thrown === 'string') return new Error(thrown, { cause: thrown });
  const isObject = typeof thrown === 'object' && thrown !== null && !types.isProxy(thrown);
  const fields = isObject ? Object.entries(Object.getOwnPropertyDescriptors(thrown)) : [];
  // An error inside it would be written out with its stack and its fields, which a message must not hold.
  const depth = fields.some(([, { value }]) => isError(value)) ? 0 : 1;
  const error = new Error(`A value that is not an Error was thrown: ${show(thrown, depth)}`, {
    cause: thrown,
  });
  for (const [key, field] of Array.isArray(isObject && thrown) ? [] : fields) {
    if (field.enumerable && 'value' in field)
      Object.defineProperty(error, key, { ...field, configurable: true });
  }
  return error;
}

/** A field of an error that came from user code, where it may be a getter that throws. */
export function fieldOf(error: object, key: string): unknown {
  try {
    return Reflect.get(error, key);
  } catch {
    return undefined;
  }
}

/** An error's `message` can be set to anything. */
export function messageOf(error: { message: unknown }): string {
  const message = fieldOf(error, 'message');
  return typeof message === 'string' ? message : show(message);
}

/** A frame on a line of its own. It ends with its position, if it has one, as the text around it may go on from there. */
const FRAME = /\n {4,}at (?:[^\n(]*\((?:.*?:\d+:\d+|<anonymous>)\)|[^\n(]*?:\d+:\d+|.*)/g;

/** The message without any stack frames in it, for readers who may not see the code. */
export function summaryOf(error: { message: unknown }): string {
  const message = messageOf(error);
  if (!message.includes('    at ')) return message;
  return message.replace(/, in:(?=\n {4,}at )/g, '.').replace(FRAME, '');
}

/** Like `fieldOf`, for a field that is of use only if it is a string. */
export function textOf(error: object, key: string): string | undefined {
  const field = fieldOf(error, key);
  return typeof field === 'string' ? field : undefined;
}

/** A value as a short line of text, for messages. */
export function show(value: unknown, depth = 1): string {
  try {
    return inspect(value, { depth, breakLength: Infinity, maxArrayLength: 5, maxStringLength: 80 });
  } catch {
    return 'a value that cannot be inspected';
  }
}
