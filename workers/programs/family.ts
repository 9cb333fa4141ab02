/**
 * Finds and kills all that has come of some programs. No one sign is enough: a program may outlive its parent, leave
 * its session, or clear its environment. One that has done all three cannot be found.
 */
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isShortage } from '../../supervisor/base/descriptors.js';
import { inStints } from '../../supervisor/base/stint.js';
import { killGroup } from './process-group.js';

/** The variable in which programs carry the marks of their owners, and pass them on. */
export const OWNER = 'OVERTREE_OWNER';

/** After this, what has not died is stuck in the kernel or is another user's, or else descriptors are still short. */
const PATIENCE_MS = 2000;

export interface Family {
  /** What its members have in their environment, if any was given it. */
  readonly mark: string | undefined;
  /** Programs that are running, or were a moment ago. */
  readonly pids: Iterable<number>;
}

interface Entry {
  readonly parent: number;
  readonly session: number;
  /** In ticks since the machine started. */
  readonly began: number;
  readonly dead: boolean;
}

/** When each began, by its pid. */
type Members = Map<number, number>;

/** The value of `OWNER` for a program that would otherwise have had `inherited`. */
export function marked(inherited: string | undefined, mark: string): string {
  return inherited ? `${inherited} ${mark}` : mark;
}

export function partOf(mark: string, part: number): string {
  return `${mark}${part}/`;
}

/** Resolves when they are dead, or have been given up on. Never rejects. */
export async function endFamily({ mark, pids }: Family): Promise<void> {
  const roots = new Set(pids);
  if (process.platform !== 'linux') return roots.forEach(killWithGroup);
  let members: Members | undefined;
  // Once a root has died its number may become another's, so only the first look goes by that.
  const belongs = (pid: number, { session, began }: Entry): boolean =>
    (members ? members.get(pid) === began : roots.has(pid)) ||
    roots.has(session) ||
    (mark !== undefined && read(pid, 'environ')?.includes(mark) === true);

  // One of them may fork between being found and being killed, so it looks until it finds none.
  for (let pause = 1; pause < PATIENCE_MS; pause *= 2) {
    try {
      members = await findMembers(belongs);
      if (members.size === 0) return;
      for (const pid of members.keys()) kill(pid);
    } catch {
      if (pause === 1) roots.forEach(killWithGroup);
    }
    await sleep(pause);
  }
}

/** The living processes that belong, and their descendants. Rejects if `/proc` cannot be read. */
async function findMembers(belongs: (pid: number, entry: Entry) => boolean): Promise<Members> {
  const { began: born } = entryOf(process.pid)!;
  const members: Members = new Map();
  const childrenOf = new Map<number, [pid: number, began: number][]>();
  await inStints(readdirSync('/proc').map(Number).filter(Boolean), (pid) => {
    const entry = entryOf(pid);
    if (!entry || entry.dead || entry.began < born || pid === process.pid) return;
    if (belongs(pid, entry)) return void members.set(pid, entry.began);
    if (!childrenOf.has(entry.parent)) childrenOf.set(entry.parent, []);
    childrenOf.get(entry.parent)!.push([pid, entry.began]);
  });
  for (const pid of members.keys()) for (const child of childrenOf.get(pid) ?? []) members.set(...child);
  return members;
}

function entryOf(pid: number): Entry | undefined {
  const stat = read(pid, 'stat');
  if (!stat) return undefined;
  // The program's name comes before these, and may hold anything.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [parent, session, began] = [1, 3, 19].map((index) => Number(fields[index])) as [
    number,
    number,
    number,
  ];
  return { parent, session, began, dead: fields[0] === 'Z' };
}

/** Undefined if the process has gone, or is another user's. */
function read(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch (error) {
    if (isShortage(error)) throw error;
    return undefined;
  }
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
