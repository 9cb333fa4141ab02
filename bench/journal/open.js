import { createSupervisor } from 'overtree';
import { postgresJournal, sqliteJournal } from 'overtree/journal';

/** A supervisor with the default settings, on the journal that `at` has the `url` or the `path` of. */
export function open(at, tasks) {
  return createSupervisor({
    logger: false,
    journal: (at.url ? postgresJournal : sqliteJournal)({ ...at, tasks }),
  });
}
