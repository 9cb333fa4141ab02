import type { Journal, Task } from '../index.js';
import { inspectJournal, type JournalInspector } from '../journal/contract.js';
import { postgresJournal, sqliteJournal } from '../journal/index.js';
import type { JournalAddress } from './journal-address.js';

/** The most that a journal allows. A workflow's state may be larger than the default, and no flag sets this. */
const MAX_VALUE_MB = 128;

export function journalAt({ options }: JournalAddress, tasks: readonly Task[] = []): Journal {
  const common = { tasks, maxValueMb: MAX_VALUE_MB };
  return 'url' in options
    ? postgresJournal({ ...options, ...common })
    : sqliteJournal({ ...options, ...common });
}

/** Lends `work` the journal, which must exist, without becoming its host. */
export async function inspecting<T>(
  address: JournalAddress,
  work: (journal: JournalInspector) => Promise<T>,
): Promise<T> {
  const journal = await inspectJournal(journalAt(address));
  try {
    return await work(journal);
  } finally {
    await journal.close();
  }
}
