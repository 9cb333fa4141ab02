import type { ChildProcess } from 'node:child_process';
import { subscribe } from 'node:diagnostics_channel';
import { endFamily, marked } from '../../programs/family.js';
import { OWNER } from '../../programs/process-table.js';
import type { ToHost } from '../../wire/to-host.js';

const MOST_REMEMBERED = 10_000;

/** What Node's `spawn`, `exec`, `execFile` and `fork` all come down to. */
interface Unstarted extends ChildProcess {
  spawn(options: { envPairs?: string[]; detached?: boolean }): unknown;
}

/** The programs that one attempt has started. */
export class AttemptPrograms {
  /** Those that have exited stay, as they may have left descendants. */
  readonly #marks = new Set<string>();
  readonly #running = new Set<ChildProcess>();

  /** Whether one that nobody has tried to stop is running. A module may be keeping it for later calls. */
  get inUse(): boolean {
    return [...this.#running].some(({ killed }) => !killed);
  }

  /** Returns the function that leaves it to the worker instead. */
  add(program: ChildProcess, mark: string): () => void {
    // An actor may start programs without end. Those of long ago die with the worker.
    if (this.#marks.size >= MOST_REMEMBERED) this.#marks.delete(this.#marks.values().next().value!);
    this.#marks.add(mark);
    this.#running.add(program);
    program.once('exit', () => this.#running.delete(program));
    return () => (this.#marks.delete(mark), void this.#running.delete(program));
  }

  end(): Promise<void> {
    return endFamily({ marks: [...this.#marks], pids: [...this.#running].map(({ pid }) => pid!) });
  }
}

/**
 * Marks each program that code in this worker starts, tells the host of it, and gives it to the attempt that is
 * `current`. One that is given an empty `OWNER` is left alone.
 */
export function followPrograms(
  toHost: ToHost,
  workerMark: string,
  current: () => AttemptPrograms | undefined,
): void {
  let started = 0;
  subscribe('child_process', (message) => {
    const program = (message as { process: Unstarted }).process;
    const spawn = program.spawn.bind(program);
    override(program, 'spawn', (options) => {
      const { envPairs = [], detached } = options;
      const inherited = envPairs.find((pair) => pair.startsWith(`${OWNER}=`));
      if (inherited === `${OWNER}=`) return spawn(options);
      const mark = `${workerMark}${++started}/`;
      const value = marked(inherited?.slice(OWNER.length + 1) ?? process.env[OWNER], mark);
      toHost.program(0, true);
      const result = spawn({
        ...options,
        envPairs: [...envPairs.filter((pair) => pair !== inherited), `${OWNER}=${value}`],
      });
      const { pid } = program;
      if (pid === undefined) return result;
      toHost.program(pid, true);
      program.once('exit', () => toHost.program(pid, false));
      const disown = current()?.add(program, mark);
      // That is how a library keeps a helper in the background for all its callers, as esbuild does.
      const unref = program.unref.bind(program);
      if (disown && !detached) override(program, 'unref', () => (disown(), unref()));
      return result;
    });
  });
}

function override<Name extends 'spawn' | 'unref'>(
  program: Unstarted,
  name: Name,
  value: Unstarted[Name],
): void {
  Object.defineProperty(program, name, { value, writable: true, configurable: true });
}
