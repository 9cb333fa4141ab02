/** What the command line may use of the journal, beyond its public API. */
export { inspectJournal, type JournalInspector, type RecordedChild } from './inspector.js';
export { forStartedRuns } from './journals.js';
export { RUN_STATUSES } from './store/schema.js';
