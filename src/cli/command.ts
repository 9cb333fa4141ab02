import { parseArgs, type ParseArgsConfig } from 'node:util';
import { suggest } from '../../supervisor/base/options.js';

/** What each file in `commands/` exports. */
export interface Command {
  /** Printed for `--help`. */
  readonly usage: string;
  /** Resolves to the exit code. */
  run(args: string[]): Promise<number>;
}

/** A mistake on the command line. It exits with `USAGE_EXIT_CODE`. */
export class UsageError extends Error {}

/** `EX_USAGE` of sysexits.h, which leaves the small codes to the commands. */
export const USAGE_EXIT_CODE = 64;

type Flags = NonNullable<ParseArgsConfig['options']>;
type Parsed<F extends Flags> = ReturnType<typeof parseArgs<{ options: F; allowPositionals: true }>>['values'];

/** Parses flags, an operand for each of `names`, and then at most one for each of `optional`. */
export function parseCommandLine<const F extends Flags, const Names extends readonly string[]>(
  args: string[],
  flags: F,
  names: Names,
  optional: readonly string[] = [],
): { flags: Parsed<F>; operands: readonly [...{ [K in keyof Names]: string }, ...(string | undefined)[]] } {
  const { tokens } = parseArgs({ args, options: flags, strict: false, tokens: true });
  for (const token of tokens) {
    if (token.kind !== 'option' || Object.hasOwn(flags, token.name)) continue;
    const known = Object.keys(flags).map((flag) => `--${flag}`);
    throw new UsageError(`Unknown flag ${token.rawName}. ${suggest(token.rawName, known)}`);
  }

  let parsed;
  try {
    parsed = parseArgs({ args, options: flags, allowPositionals: true });
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
  const { values, positionals } = parsed;
  if (positionals.length < names.length) throw new UsageError(`Missing ${names[positionals.length]}.`);
  const extra = positionals[names.length + optional.length];
  if (extra !== undefined) throw new UsageError(`Unexpected argument "${extra}".`);
  return { flags: values, operands: positionals as never };
}

/** Text that came from elsewhere, with nothing left in it that a terminal would obey. */
export function printable(text: string, { multiline = false } = {}): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    if (character === '\n' || character === '\t') return multiline ? character : ' ';
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}
