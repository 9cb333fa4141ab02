/** The processes that are younger than this one, as Linux lists them. */
import { readdirSync, readFileSync } from 'node:fs';
import { ignore } from '../../supervisor/base/deferred.js';
import { isShortage } from '../../supervisor/base/descriptors.js';
import { inStints } from '../../supervisor/base/stint.js';
import { nextTurn } from '../../supervisor/base/timers.js';

/** The variable in which programs carry the marks of their owners, and pass them on. */
export const OWNER = 'OVERTREE_OWNER';

export interface Entry {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly session: number;
  /** In ticks since the machine started. With the pid, it names a process for good. */
  readonly began: number;
  /** The value of `OWNER` in its environment. */
  readonly marks: string;
}

const MARKS = new RegExp(`(?:^|\\0)${OWNER}=([^\\0]*)`);

/** The reading that has not begun yet, and the end of the one before it. */
let next: Promise<Entry[]> | undefined;
let latest: Promise<unknown> = Promise.resolve();

/** A reading that begins after this call. All who ask meanwhile share it. Rejects if `/proc` cannot be read. */
export function readProcessTable(): Promise<Entry[]> {
  if (next) return next;
  next = latest.then(() => nextTurn()).then(read);
  latest = next.catch(ignore);
  return next;
}

async function read(): Promise<Entry[]> {
  next = undefined;
  const born = statOf(process.pid)!.began;
  const entries: Entry[] = [];
  await inStints(readdirSync('/proc').map(Number).filter(Boolean), (pid) => {
    const stat = statOf(pid);
    if (!stat || stat.began < born || pid === process.pid) return;
    entries.push({ pid, ...stat, marks: MARKS.exec(fileOf(pid, 'environ'))?.[1] ?? '' });
  });
  return entries;
}

/** 0 for one that has gone. */
export function residentMbOf(pid: number): number {
  return Number(/^VmRSS:\s*(\d+)/m.exec(fileOf(pid, 'status'))?.[1] ?? 0) / 1024;
}

/** Undefined for one that is dead. */
function statOf(pid: number): Pick<Entry, 'parent' | 'group' | 'session' | 'began'> | undefined {
  const stat = fileOf(pid, 'stat');
  // The program's name comes before these, and may hold anything.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  // It shows as a zombie as soon as its first thread has ended, though others may run on.
  if (!stat || (fields[0] === 'Z' && Number(fields[17]) <= 1)) return undefined;
  return {
    parent: Number(fields[1]),
    group: Number(fields[2]),
    session: Number(fields[3]),
    began: Number(fields[19]),
  };
}

/** Empty if the process has gone, or is another user's. */
function fileOf(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch (error) {
    if (isShortage(error)) throw error;
    return '';
  }
}
