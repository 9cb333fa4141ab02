/** Messages reach health and logs, so they have no arguments, no environment, and only the end of standard error. */
import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { SupervisorError, textOf } from '../../supervisor/base/errors.js';
import type { Command } from './command.js';

/** How much of the end of standard error a message has, in characters. */
export const TAIL = 300;

/** How a program ended. */
export type ProgramExit = { readonly exitCode: number } | { readonly signal: string };

export interface Output {
  readonly stdout: string;
  readonly stderr: string;
}

/** `text` without terminal escapes, or any control character but a tab. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/(?!\t)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, ' ');
}

const named = (file: string): string => `Program "${printable(file.slice(-200))}"`;

/** `when` ends the first sentence. */
export function programFailed(file: string, exit: ProgramExit, stderr: string, when = ''): SupervisorError {
  const how = 'signal' in exit ? `was killed by ${exit.signal}` : `exited with code ${exit.exitCode}`;
  return new SupervisorError('ERR_PROGRAM', `${named(file)} ${how}${when}.${lastWords(stderr)}`, {
    reason: 'signal' in exit ? 'signal' : 'exit',
    ...exit,
  });
}

export function notReady(file: string, within: string, stderr: string): SupervisorError {
  const message = `${named(file)} was not ready within its "readyTimeout" of ${within}.${lastWords(stderr)}`;
  return new SupervisorError('ERR_PROGRAM', message, { reason: 'start' });
}

/** Node's own error is not kept as the cause, because it lists the arguments. */
export function wouldNotStart({ file, cwd }: Command, error: Error): SupervisorError {
  const code = textOf(error, 'code') ?? 'unknown';
  return new SupervisorError(
    'ERR_PROGRAM',
    `${named(file)} could not start: ${obstacle(code, file, cwd)} (${code}).`,
    {
      reason: 'start',
    },
  );
}

export function overLimit(file: string, limit: 'maxOutputMb' | 'memoryMb', mb: number): SupervisorError {
  const what = limit === 'memoryMb' ? `used more than ${mb} MB of memory` : `wrote more than ${mb} MB`;
  return new SupervisorError(
    'ERR_LIMIT',
    `${named(file)} ${what}, and was killed. Raise "${limit}" if it needs more.`,
    {
      limit,
    },
  );
}

/** The fields are not enumerable, so that a logger which is given the error does not write them out. */
export function withOutput(error: Error, { stdout, stderr }: Output): Error {
  const field = { writable: true, configurable: true };
  return Object.defineProperties(error, {
    stdout: { ...field, value: stdout },
    stderr: { ...field, value: stderr },
  });
}

function lastWords(stderr: string): string {
  const tail = printable(stderr.slice(-8 * TAIL))
    .replace(/\s+/g, ' ')
    .trim();
  if (tail === '') return '';
  return ` Its standard error ended: ${tail.length > TAIL ? '…' : ''}${tail.slice(-TAIL)}`;
}

function obstacle(code: string, file: string, cwd: string): string {
  if (['ENOENT', 'ENOTDIR', 'EACCES'].includes(code) && !isDirectory(cwd))
    return `its "cwd", ${printable(cwd)}, is not a directory`;
  if (code === 'ENOENT' || code === 'ENOTDIR') {
    if (!/[/\\]/.test(file)) return 'there is no such file on the PATH';
    if (!existsSync(resolve(cwd, file))) return 'there is no such file';
    return 'its interpreter is missing, or its "#!" line ends with a carriage return';
  }
  if (code === 'EACCES') return 'it may not be executed';
  if (code === 'E2BIG') return 'its arguments and environment are too long';
  if (code === 'EMFILE' || code === 'ENFILE') return 'there are too few file descriptors';
  return 'the system refused';
}

function isDirectory(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
