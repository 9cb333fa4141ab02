import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { duration } from '../../supervisor/base/duration.js';
import { integer, invalidOption, misuse, parseOptions, rule } from '../../supervisor/base/options.js';
import { JOURNAL, type JournalFactory } from '../extension.js';
import type { Duration, Journal } from '../index.js';
import { Session } from './host/session.js';
import { DEFAULTS, JOURNAL_RULES, type JournalOptions, type Settings } from './options.js';
import { PostgresDatabase } from './postgres/database.js';
import { SqliteDatabase } from './sqlite/database.js';
import type { Database } from './store/database.js';

export interface SqliteJournalOptions extends JournalOptions {
  /** A file on a local disk. It is made if it is missing, with its folder. */
  path: string | URL;
}

export interface PostgresJournalOptions extends JournalOptions {
  /** Such as `postgres://user:password@host/database`, as `pg` reads it. */
  url: string;
  /** Where its tables are. They are made if they are missing. Default `'overtree'`. */
  schema?: string;
  /** The most that it uses for queries. It has one more, for its lock. Default 8. */
  connections?: number;
  /** How long a host may be silent, as when it is frozen, before others take its runs. Default `'10s'`; at least `'1s'`. */
  lease?: Duration;
}

/** The parts of a journal, for tools that use it without a supervisor. @internal */
export const partsOf = new WeakMap<
  Journal,
  { readonly connect: () => Database; readonly settings: Settings }
>();

function path(value: unknown, name: string): string {
  if (value instanceof URL || (typeof value === 'string' && value.startsWith('file:')))
    return fileURLToPath(value);
  if (typeof value === 'string' && value !== '' && value !== ':memory:' && !value.includes('://'))
    return resolve(value);
  // It may be the URL of a database, with a password in it.
  throw misuse(`Option "${name}" must be the path of a file, or a file URL.`);
}

function url(value: unknown, name: string): string {
  if (typeof value === 'string' && /^postgres(ql)?:\/\//.test(value)) return value;
  throw misuse(
    `Option "${name}" must be a URL that begins with postgres://${value === undefined ? ', and is missing' : ''}.`,
  );
}

function lease(value: unknown, name: string): number {
  const ms = duration(value, name);
  if (ms < 1000 || ms === Infinity) throw invalidOption(name, "a finite duration of '1s' or more", value);
  return ms;
}

const schema = rule<string>(
  'a name of up to 63 lower-case letters, digits and underscores',
  (value) => typeof value === 'string' && /^[a-z_][a-z0-9_]{0,62}$/.test(value),
);

/** A journal in one file, for one supervisor at a time. On Node 20 it needs better-sqlite3. */
export function sqliteJournal(options: SqliteJournalOptions): Journal {
  const { path: given, ...rest } = parseOptions({ ...JOURNAL_RULES, path }, options);
  const file = path(given, 'path');
  return journalOf('sqlite', () => new SqliteDatabase(file), { ...DEFAULTS, ...rest });
}

/** A journal in Postgres 14 or later, whose runs any number of supervisors share. It needs `pg`. */
export function postgresJournal(options: PostgresJournalOptions): Journal {
  const rules = { ...JOURNAL_RULES, url, schema, connections: integer(1), lease };
  const {
    url: given,
    schema: name = 'overtree',
    connections = 8,
    lease: leaseMs = 10_000,
    ...rest
  } = parseOptions(rules, options);
  const settings = { url: url(given, 'url'), schema: name, connections, leaseMs };
  return journalOf('postgres', () => new PostgresDatabase(settings), { ...DEFAULTS, ...rest });
}

/** The same journal, for a host that leaves alone every run that it has not itself started, or started again. @internal */
export function forStartedRuns(journal: Journal): Journal {
  const { connect, settings } = partsOf.get(journal)!;
  return journalOf(journal.kind, connect, { ...settings, retention: Infinity, startedOnly: true });
}

function journalOf(kind: Journal['kind'], connect: () => Database, settings: Settings): Journal {
  const open: JournalFactory = (host) => new Session(host, connect(), settings);
  const journal = Object.freeze({ kind, [JOURNAL]: open });
  partsOf.set(journal, { connect, settings });
  return journal;
}
