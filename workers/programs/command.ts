/** What says which program to run. Arguments and variables may be secrets, so no message here shows one. */
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { invalidOption, isRecord, misuse } from '../../supervisor/base/options.js';

export interface CommandOptions {
  /** Default: the current directory. */
  cwd?: string | URL;
  /** Added to `process.env`. A variable that is `undefined` here is removed. */
  env?: Readonly<Record<string, string | undefined>>;
}

/** It is complete, and so means the same on any thread. */
export interface Command {
  readonly file: string;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
}

const isText = (value: unknown): value is string => typeof value === 'string' && !value.includes('\0');
const notText = (name: string): Error => misuse(`Option "${name}" must be a string with no NUL character.`);

export function fileRule(value: unknown, name: string): string {
  if (isText(value) && value !== '') return value;
  throw invalidOption(name, 'the name or path of a program', value);
}

export function argsRule(value: unknown, name: string): string[] {
  if (!Array.isArray(value))
    throw misuse(`Option "${name}" must be an array, with a string for each argument.`);
  return Array.from(value, (arg: unknown, index) => {
    if (isText(arg)) return arg;
    throw notText(`${name}[${index}]`);
  });
}

export const COMMAND_RULES = {
  cwd(value: unknown, name: string): string {
    if (value instanceof URL && value.protocol === 'file:') return fileURLToPath(value);
    if (isText(value) && value !== '') return value;
    throw invalidOption(name, 'the path or file URL of a directory', value);
  },
  env(value: unknown, name: string): NonNullable<CommandOptions['env']> {
    if (!isRecord(value)) throw misuse(`Option "${name}" must be an object of strings.`);
    for (const [key, variable] of Object.entries(value)) {
      if (!/^=?[^=\0]+$/.test(key))
        throw misuse(`Option "${name}" has a name that is empty, or has "=" or NUL in it.`);
      if (variable !== undefined && !isText(variable)) throw notText(`${name}.${key}`);
    }
    return { ...value } as Record<string, string | undefined>;
  },
};

/** Fills in this thread's directory and environment. */
export function commandOf(
  file: string,
  args: readonly string[],
  { cwd = '.', env }: Pick<CommandOptions, 'env'> & { cwd?: string },
): Command {
  // Windows takes "Path" and "PATH" for one name.
  const named = ([key, value]: [string, string | undefined]): [string, string | undefined] => [
    process.platform === 'win32' ? key.toUpperCase() : key,
    value,
  ];
  const merged = new Map([...Object.entries(process.env), ...Object.entries(env ?? {})].map(named));
  const set = [...merged].filter((entry): entry is [string, string] => entry[1] !== undefined);
  return { file, args, cwd: resolve(cwd), env: Object.fromEntries(set) };
}
