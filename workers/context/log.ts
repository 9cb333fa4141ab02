import { format } from 'node:util';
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
}

/** The logger of one call. */
export function taskLoggerOf(
  { execution, metadata }: Omit<Identity, 'attempt'>,
  write: (record: LogRecord) => void,
): TaskLogger {
  return createTaskLogger(metadata === NO_METADATA ? { execution } : { execution, metadata }, write);
}

/** A logger that adds `bindings` to each line and hands it to `write`. */
export function createTaskLogger(bindings: object, write: (record: LogRecord) => void): TaskLogger {
  const method =
    (level: LogLevel): LogMethod =>
    (first: unknown, ...rest: unknown[]) => {
      if (typeof first !== 'object' || first === null) {
        return write({ level, fields: bindings, message: format(first, ...rest) });
      }
      const fields = isError(first) ? { err: first } : first;
      const message = rest.length > 0 ? format(...rest) : isError(first) ? messageOf(first) : '';
      write({ level, fields: { ...fields, ...bindings }, message });
    };
  return {
    trace: method('trace'),
    debug: method('debug'),
    info: method('info'),
    warn: method('warn'),
    error: method('error'),
    fatal: method('fatal'),
    child: (more) => createTaskLogger({ ...more, ...bindings }, write),
  };
}
