/**
 * Finds and kills all that has come of some programs. No one sign is enough: a program may outlive its parent, leave
 * its session, or clear its environment. One that has done all three cannot be found.
 */
import { sleep } from '../../supervisor/base/clock.js';
import { killGroup } from './process-group.js';
import { readProcessTable, residentMbOf, type Entry } from './process-table.js';

/** After this, what has not died is stuck in the kernel or is another user's, or else descriptors are still short. */
const PATIENCE_MS = 2000;

export interface Family {
  /** Its members have one of these in their environment. */
  readonly marks: readonly string[];
  /** Programs that are running, or were a moment ago. */
  readonly pids: Iterable<number>;
}

/** When each began, by its pid. */
type Members = Map<number, number>;

/** The marks of a program that would otherwise have had `inherited`. */
export function marked(inherited: string | undefined, mark: string): string {
  return inherited ? `${inherited} ${mark}` : mark;
}

/** Resolves when they are dead, or have been given up on. Never rejects. */
export async function endFamily({ marks, pids }: Family): Promise<void> {
  const roots = new Set(pids);
  if (process.platform !== 'linux') return roots.forEach(killWithGroup);
  let members: Members | undefined;
  // Once a root has died its number may become another's, so only the first look goes by that.
  const belongs = (entry: Entry): boolean =>
    (members ? members.get(entry.pid) === entry.began : roots.has(entry.pid)) ||
    showsKinship(entry, roots, marks);

  // One of them may fork between being found and being killed, so it looks until it finds none.
  for (let pause = 1; pause < PATIENCE_MS; pause *= 2) {
    try {
      members = withDescendants(await readProcessTable(), belongs);
      if (members.size === 0) return;
      for (const pid of members.keys()) kill(pid);
    } catch {
      if (pause === 1) roots.forEach(killWithGroup);
    }
    await sleep(pause);
  }
}

/** The sum of its members' resident memory. Linux only. Rejects if `/proc` cannot be read. */
export async function weighFamily({ marks, pids }: Family): Promise<number> {
  const roots = new Set(pids);
  const belongs = (entry: Entry): boolean => roots.has(entry.pid) || showsKinship(entry, roots, marks);
  const members = withDescendants(await readProcessTable(), belongs);
  return [...members.keys()].reduce((mb, pid) => mb + residentMbOf(pid), 0);
}

/** Whether anything in the process group of `leader` is alive. Never rejects. */
export async function groupIsRunning(leader: number): Promise<boolean> {
  try {
    process.kill(-leader, 0);
  } catch {
    return false;
  }
  if (process.platform !== 'linux') return true;
  // A zombie takes signals too, and in a container there may be nobody to reap it.
  return readProcessTable().then(
    (table) => table.some(({ group }) => group === leader),
    () => true,
  );
}

function showsKinship(entry: Entry, roots: ReadonlySet<number>, marks: readonly string[]): boolean {
  return roots.has(entry.session) || (entry.marks !== '' && marks.some((mark) => entry.marks.includes(mark)));
}

function withDescendants(table: readonly Entry[], belongs: (entry: Entry) => boolean): Members {
  const members: Members = new Map();
  for (let found = table.filter(belongs); found.length > 0;) {
    for (const { pid, began } of found) members.set(pid, began);
    found = table.filter(({ pid, parent }) => members.has(parent) && !members.has(pid));
  }
  return members;
}

function killWithGroup(pid: number): void {
  killGroup(pid);
  kill(pid);
}

function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has gone already.
  }
}
