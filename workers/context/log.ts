import format from 'quick-format-unescaped';
import { isError, messageOf } from '../../supervisor/base/errors.js';
import { NO_METADATA, type Identity } from '../task/execution.js';

export type LogLevel = 'trace' | 'debug' | 'info' | 'warn' | 'error' | 'fatal';

export interface LogMethod {
  (fields: object, message?: string, ...values: unknown[]): void;
  (message: string, ...values: unknown[]): void;
}

/** A pino-style logger whose lines go to the host's logger. */
export interface TaskLogger extends Record<LogLevel, LogMethod> {
  child(bindings: object): TaskLogger;
}

export interface LogRecord {
  readonly level: LogLevel;
  readonly fields: object;
  readonly message: string;
  /** The message as a format and the objects in it, if it has any, so that pino can redact those. */
  readonly template?: readonly [format: string, ...objects: unknown[]];
}

/** The logger of one call. */
export function taskLoggerOf(
  { execution, metadata }: Omit<Identity, 'attempt'>,
  write: (record: LogRecord) => void,
): TaskLogger {
  return createTaskLogger(metadata === NO_METADATA ? { execution } : { execution, metadata }, write);
}

/** A logger that hands each line to `write`. As in pino, a line's fields win over `bindings`. Nothing wins over `own`. */
export function createTaskLogger(
  own: object,
  write: (record: LogRecord) => void,
  bindings: object = {},
): TaskLogger {
  const method =
    (level: LogLevel): LogMethod =>
    (...args: unknown[]) => {
      const first = typeof args[0] === 'object' || args[0] === undefined ? args.shift() : undefined;
      const fields = { ...bindings, ...(isError(first) ? { err: first } : (first as object)), ...own };
      const [message = isError(first) ? messageOf(first) : '', ...values] = args;
      write({ level, fields, ...formatted(message, values) });
    };
  return {
    trace: method('trace'),
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    fatal: method('fatal'),
    child: (more) => createTaskLogger(own, write, { ...bindings, ...more }),
  };
}

/** Where an object goes in a message. */
const GAP = '\0object\0';

/** By pino's rules, under which a value that has no placeholder is left out. */
function formatted(message: unknown, values: unknown[]): Pick<LogRecord, 'message' | 'template'> {
  if (isError(message)) return { message: messageOf(message) };
  if (typeof message !== 'string') return formatted('%o', [message]);
  const objects: unknown[] = [];
  let text: string;
  try {
    text = format(message, values, { stringify: (object) => (objects.push(object), GAP) });
  } catch {
    // A value would not become a string or a number. That is no reason to fail a task.
    return { message };
  }
  if (objects.length === 0) return { message: text };
  const template = text.replaceAll('%', '%%').replaceAll(GAP, '%o');
  return { message: format(template, objects), template: [template, ...objects] };
}
