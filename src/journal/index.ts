export { postgresJournal, sqliteJournal } from './journals.js';
export type { PostgresJournalOptions, SqliteJournalOptions } from './journals.js';
export type { JournalOptions } from './options.js';
