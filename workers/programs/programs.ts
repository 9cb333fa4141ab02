import { endFamily, marked, weighFamily } from './family.js';
import { Keeper } from './keeper.js';
import { OWNER } from './process-table.js';

/** Marks are paths, such as `overtree-k3x9…/4/17/`: this host, one of its owners, and one of that owner's programs. */
const HOST = `overtree-${process.pid}-${Math.random().toString(36).slice(2)}/`;
const keeper = new Keeper(HOST);
/** Those that have started something, and have not been ended. */
const owners = new Map<Programs, ReadonlySet<number>>();
let made = 0;

/**
 * The owner of some programs, and of all that those start. They die when `end` is called, or else with the host,
 * however that dies.
 */
export class Programs {
  readonly mark = `${HOST}${++made}/`;
  readonly #pids = new Set<number>();

  /** What to add to a program's environment. */
  get env(): Record<string, string> {
    return { [OWNER]: marked(process.env[OWNER], this.mark) };
  }

  /** A program with the mark is about to be started. */
  expect(): void {
    if (!owners.has(this)) this.#tellKeeper();
  }

  add(pid: number): void {
    this.#pids.add(pid);
    this.#tellKeeper();
  }

  /** It has exited, so its number may become someone else's. */
  remove(pid: number): void {
    if (this.#pids.delete(pid)) this.#tellKeeper();
  }

  /** See `weighFamily`. */
  residentMb(): Promise<number> {
    return weighFamily({ marks: [this.mark], pids: this.#pids });
  }

  /** Kills them all, and resolves when they are dead. */
  async end(): Promise<void> {
    if (!owners.has(this)) return;
    await endFamily({ marks: [this.mark], pids: this.#pids });
    this.#pids.clear();
    owners.delete(this);
    if (owners.size === 0) keeper.dismiss();
    else keeper.watch(allPids());
  }

  #tellKeeper(): void {
    owners.set(this, this.#pids);
    keeper.watch(allPids());
  }
}

function allPids(): number[] {
  return [...owners.values()].flatMap((pids) => [...pids]);
}
