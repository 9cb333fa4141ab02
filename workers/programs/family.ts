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
  for (let pause = 1; pause < PATIENCE_MS; pause *= 2) {
    const members = await findMembers(roots, mark).catch(() => undefined);
    if (members?.size === 0) return;
    if (members) members.forEach(kill);
    else if (pause === 1) roots.forEach(killWithGroup);
    // One of them may have forked since it was found.
    await sleep(pause);
  }
}

async function findMembers(roots: ReadonlySet<number>, mark: string | undefined): Promise<Set<number>> {
  const { began: born } = entryOf(process.pid)!;
  const members = new Set<number>();
  const childrenOf = new Map<number, number[]>();
  await inStints(readdirSync('/proc').map(Number).filter(Boolean), (pid) => {
    const entry = entryOf(pid);
    if (!entry || entry.dead || entry.began < born || pid === process.pid) return;
    if (roots.has(pid) || roots.has(entry.session) || (mark && read(pid, 'environ')?.includes(mark)))
      members.add(pid);
    else if (childrenOf.has(entry.parent)) childrenOf.get(entry.parent)!.push(pid);
    else childrenOf.set(entry.parent, [pid]);
  });
  for (const pid of members) for (const child of childrenOf.get(pid) ?? []) members.add(child);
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
