import type { ChildProcess } from 'node:child_process';
import { subscribe } from 'node:diagnostics_channel';
import { endFamily, marked, OWNER, partOf } from '../../programs/family.js';
import type { ToHost } from '../../wire/to-host.js';

/** What Node's `spawn`, `exec`, `execFile` and `fork` all come down to. */
interface Unstarted extends ChildProcess {
  spawn(options: { envPairs?: string[] }): unknown;
}

/** The programs that one attempt has started. */
export class AttemptPrograms {
  readonly #running = new Set<ChildProcess>();

  constructor(readonly mark: string) {}

  /** Whether one that nobody has tried to stop is running. A module may be keeping it for later calls. */
  get inUse(): boolean {
    return [...this.#running].some(({ killed }) => !killed);
  }

  add(program: ChildProcess): void {
    this.#running.add(program);
    program.once('exit', () => this.#running.delete(program));
  }

  end(): Promise<void> {
    return endFamily({ mark: this.mark, pids: [...this.#running].map(({ pid }) => pid!) });
  }
}

/** An attempt, as the owner of programs. */
export interface ProgramOwner {
  readonly ticket: number;
  /** Made by `create` when it first starts one. */
  programs(create: () => AttemptPrograms): AttemptPrograms;
}

/**
 * Marks each program that code in this worker starts, as the worker's and as that of the attempt that is `current`,
 * and tells the host of it. One that is given an empty `OWNER` is left alone.
 */
export function followPrograms(toHost: ToHost, mark: string, current: () => ProgramOwner | undefined): void {
  subscribe('child_process', (message) => {
    const program = (message as { process: Unstarted }).process;
    const spawn = program.spawn.bind(program);
    const spawnMarked: Unstarted['spawn'] = (options) => {
      const { envPairs = [] } = options;
      const inherited = envPairs.find((pair) => pair.startsWith(`${OWNER}=`));
      if (inherited === `${OWNER}=`) return spawn(options);
      const owner = current();
      const owned = owner?.programs(() => new AttemptPrograms(partOf(mark, owner.ticket)));
      const value = marked(inherited?.slice(OWNER.length + 1) ?? process.env[OWNER], owned?.mark ?? mark);
      toHost.program(0, true);
      const result = spawn({
        ...options,
        envPairs: [...envPairs.filter((pair) => pair !== inherited), `${OWNER}=${value}`],
      });
      const { pid } = program;
      if (pid === undefined) return result;
      toHost.program(pid, true);
      program.once('exit', () => toHost.program(pid, false));
      owned?.add(program);
      return result;
    };
    Object.defineProperty(program, 'spawn', { value: spawnMarked, writable: true, configurable: true });
  });
}
