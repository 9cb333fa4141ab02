/** How the command line names a journal. It loads none of the journal's code. */
import { label } from '../../supervisor/base/options.js';
import { UsageError } from './command.js';

export const JOURNAL_FLAGS = { journal: { type: 'string' }, schema: { type: 'string' } } as const;

export const JOURNAL_USAGE = `  --journal WHERE      A SQLite file, or a postgres:// URL. Default: OVERTREE_JOURNAL, which keeps a password out of sight
  --schema NAME        The journal's schema in Postgres. Default: OVERTREE_JOURNAL_SCHEMA, or else overtree`;

export interface JournalAddress {
  readonly options: { readonly path: string } | { readonly url: string; readonly schema?: string };
  /** The flags that name it again in a message, each after a space. They have no URL, as that may hold a password. */
  readonly flags: string;
}

/** Undefined if neither the flags nor the environment name one. */
export function journalAddress(flags: { journal?: string; schema?: string }): JournalAddress | undefined {
  const where = flags.journal ?? (process.env.OVERTREE_JOURNAL || undefined);
  const written = (flag: 'journal' | 'schema', shown?: string): string =>
    flags[flag] === undefined ? '' : ` --${flag} ${shown ?? quoted(flags[flag])}`;

  if (where !== undefined && /^postgres(ql)?:\/\//.test(where)) {
    const schema = flags.schema ?? (process.env.OVERTREE_JOURNAL_SCHEMA || undefined);
    return { options: { url: where, schema }, flags: written('journal', 'URL') + written('schema') };
  }
  if (flags.schema !== undefined) throw new UsageError('--schema goes with a journal in Postgres.');
  if (where === undefined) return undefined;
  // A mistyped URL must not become the name of a file, which messages would show.
  if (where === '' || /^(?!file:)[\w+.-]{2,}:|^:memory:$|:\/\/.*@|password=/i.test(where))
    throw new UsageError(
      'The journal must be the path of a SQLite file, or a URL that begins with postgres://.',
    );
  return { options: { path: where }, flags: written('journal') };
}

/** Checks the id of a run, or the name of a signal or a task. */
export function checkName(text: string, what: string): string {
  try {
    return label(text, what);
  } catch {
    throw new UsageError(`${what} must be 1 to 256 characters, none of them a control character.`);
  }
}

/** As a shell would need it. */
export function quoted(word: string): string {
  return /^[\w./:@+=,-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
