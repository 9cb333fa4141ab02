import { fieldOf, messageOf } from '../../../supervisor/base/errors.js';
import { rule } from '../../../supervisor/base/options.js';
import type { LogLevel, LogRecord } from '../../../workers/context/log.js';
import { inWords, whereaboutsIn } from '../../../workers/task/whereabouts.js';
import { DefaultLogger } from './default-logger.js';
import type { SupervisorEvent } from './events.js';

type Write = (fields: object, message: string) => void;

/** The part of pino's shape that is used. Without `trace` and `fatal`, those lines go to `debug` and `error`. */
export type Logger = Record<'debug' | 'info' | 'warn' | 'error', Write> &
  Partial<Record<'trace' | 'fatal', Write>>;

export const loggerRule = rule<Logger | false>(
  'a logger with debug, info, warn and error methods, or false',
  (value) =>
    value === false ||
    ['debug', 'info', 'warn', 'error'].every(
      (level) => typeof Reflect.get(Object(value) as object, level) === 'function',
    ),
);

const PINO = Symbol.for('pino.serializers');

/** Trouble that comes with every call of a task is warned of this often. */
const WARNING_MS = 60_000;

/** The one way to the logger, for tasks' own lines and for those that events give rise to. */
export class Logs {
  readonly #default: DefaultLogger | undefined;
  readonly #warnedAt = new Map<string, number>();

  constructor(
    name: string,
    private readonly logger: Logger | false | undefined,
  ) {
    this.#default = logger === undefined ? new DefaultLogger(name) : undefined;
  }

  /** The fields for which the logger has a serializer. */
  get serialized(): string[] {
    return Object.keys((Reflect.get(this.logger || {}, PINO) ?? {}) as object);
  }

  write(record: LogRecord): void {
    const { logger } = this;
    const { level, fields, message, template } = record;
    try {
      if (!logger) return this.#default?.write(record);
      const write = logger[level] ?? (level === 'fatal' ? logger.error : logger.debug);
      // pino formats for itself, and takes a missing message from the fields.
      const text = PINO in logger ? (template ?? (message === '' ? [] : [message])) : [message];
      Reflect.apply(write, logger, [fields, ...text]);
    } catch {
      // There is nowhere left to report it.
    }
  }

  complain(message: string, err: unknown): void {
    this.write({ level: 'error', fields: { err }, message });
  }

  event(event: SupervisorEvent): void {
    const line = this.logger === false ? undefined : this.#describe(event);
    if (!line) return;
    const [level, message, err] = line;
    const { execution, metadata, path, activity, taskStack, about } = event as Partial<
      Record<string, unknown>
    >;
    const { pool, worker } = (event.type === 'task.end' ? event.outcome : event) as Partial<
      Record<string, unknown>
    >;
    const hasMetadata = metadata !== undefined && Object.keys(metadata as object).length > 0;
    const fields = Object.entries({
      event: event.type,
      execution,
      metadata: hasMetadata ? metadata : undefined,
      path,
      pool,
      worker,
      activity,
      taskStack,
      about: about ?? (err && fieldOf(err, 'about')),
      err,
    });
    this.write({
      level,
      message,
      fields: Object.fromEntries(fields.filter(([, value]) => value !== undefined)),
    });
  }

  #describe(event: SupervisorEvent): [LogLevel, string, Error?] | undefined {
    switch (event.type) {
      case 'task.end': {
        const { status, error, attempts } = event.outcome;
        if (status === 'ok') return undefined;
        // In overload most calls end so, and a line for each would add to it.
        if (status === 'timeout' && attempts === 0)
          return [
            this.#isDue(`late ${event.execution.name}`, event.at) ? 'warn' : 'debug',
            error.message,
            error,
          ];
        // The caller has the error. Only what cost a worker, or may have, needs an operator's eye.
        if (status === 'crashed' || status === 'timeout')
          return [status === 'crashed' ? 'error' : 'warn', error.message, error];
        return ['debug', `Task "${event.execution.name}" ended as '${status}': ${messageOf(error)}`, error];
      }
      case 'task.retry':
        return [
          'warn',
          `Task "${event.execution.name}" will be tried again in ${Math.round(event.delayMs)} ms: ${messageOf(event.error)}`,
          event.error,
        ];
      case 'task.slow': {
        const found = whereaboutsIn(event);
        const where = `${event.worker === undefined ? '' : ` on ${event.worker}`}.${found ? ` ${inWords(found)}` : ''}`;
        return ['warn', `Task "${event.execution.name}" has run for ${event.runningMs} ms${where}`];
      }
      case 'task.stray': {
        const owner = event.execution
          ? `Task "${event.execution.name}" left code running that`
          : 'Code that no task owns';
        return ['error', `${owner} threw: ${messageOf(event.error)}`, event.error];
      }
      case 'task.blocking':
        return this.#describeBlocking(event);
      case 'worker.exit':
        return event.error
          ? ['warn', `Worker ${event.worker.id} is gone: ${messageOf(event.error)}`]
          : [
              'debug',
              `Worker ${event.worker.id} was ${event.reason}.${event.detail ? ` ${event.detail}` : ''}`,
            ];
      case 'child.start':
        return [
          event.restarts > 0 ? 'info' : 'debug',
          `Child "${event.path}" ${event.restarts > 0 ? 'restarted' : 'started'}.`,
        ];
      case 'child.exit': {
        const what = `Child "${event.path}" ${CHILD_ENDS[event.reason]}`;
        if (event.error) return ['error', `${what}: ${messageOf(event.error)}`, event.error];
        return [event.reason === 'killed' || event.reason === 'abandoned' ? 'warn' : 'debug', `${what}.`];
      }
      case 'supervisor.giveUp':
        return ['error', event.error.message, event.error];
      default:
        return undefined;
    }
  }

  #describeBlocking({
    execution: { name },
    blockedMs,
    moved,
    at,
  }: SupervisorEvent & { type: 'task.blocking' }): [LogLevel, string] | undefined {
    if (!this.#isDue(`blocking ${name}`, at) && !moved) return undefined;
    const advice = moved
      ? 'It runs on a thread from now on.'
      : "Give it a module and isolation: 'thread', or turn on classify.adaptive.";
    return ['warn', `Task "${name}" blocked the event loop for ${blockedMs} ms. ${advice}`];
  }

  /** Whether it is time to warn of `trouble` again. */
  #isDue(trouble: string, at: number): boolean {
    if (at - (this.#warnedAt.get(trouble) ?? -Infinity) < WARNING_MS) return false;
    if (this.#warnedAt.size >= 1000) this.#warnedAt.clear();
    this.#warnedAt.set(trouble, at);
    return true;
  }
}

const CHILD_ENDS = {
  exited: 'exited',
  crashed: 'crashed',
  start_failed: 'failed to start',
  stopped: 'was stopped',
  killed: 'was killed, as it had not stopped within its "shutdown"',
  abandoned: 'was abandoned, as it had not stopped within its "shutdown"',
};
