/**
 * The thread that has a journal's SQLite file open, so that no query or sync holds up the host. The writes that have been
 * asked for while it was busy are done in one transaction, and so share one sync.
 */
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { isBusy, JournalFile } from './file.js';
import type { Answer, Job, Opened, Setup } from './protocol.js';

const port = parentPort!;
const file = new JournalFile(workerData as Setup);

const onlyReads = ({ statements }: Job): boolean => statements.every(([sql]) => sql.startsWith('SELECT'));

/** If one of `jobs` fails, each is tried alone, so that it takes no other with it. They all read, or all write. */
function answer(jobs: readonly Job[]): Answer[] {
  const work = (): Answer[] =>
    jobs.map(({ id, statements }) => ({ id, rows: statements.map((each) => file.run(each))[0]! }));
  try {
    file.checkFiles();
    return onlyReads(jobs[0]!) ? work() : file.commit(work);
  } catch (error) {
    // Each would wait as long again for another process's lock.
    if (jobs.length > 1 && !isBusy(error)) return jobs.flatMap((job) => answer([job]));
    return jobs.map(({ id }) => ({ id, error: (error as Error).message }));
  }
}

port.on('message', (first: Job | 'close') => {
  const messages = [first];
  for (let next; (next = receiveMessageOnPort(port));) messages.push(next.message as Job | 'close');
  const jobs = messages.filter((message) => message !== 'close');
  for (const group of [jobs.filter(onlyReads), jobs.filter((job) => !onlyReads(job))])
    if (group.length > 0) port.postMessage(answer(group));
  if (!messages.includes('close')) return;
  file.close();
  port.close();
});

try {
  port.postMessage(file.open());
} catch (error) {
  // A driver's own errors lose their message on the way out of a thread.
  port.postMessage({ state: 'failed', error: (error as Error).message } satisfies Opened);
}
