/** The caller's side of `ctx.exec`. The host runs the program, so that it can end it whatever becomes of a worker. */
import { deferred, ignore } from '../../supervisor/base/deferred.js';
import { SupervisorError } from '../../supervisor/base/errors.js';
import { integer, misuse, parseOptions, rule } from '../../supervisor/base/options.js';
import {
  argsRule,
  COMMAND_RULES,
  commandOf,
  fileRule,
  type Command,
  type CommandOptions,
} from '../programs/command.js';
import { follow, unfollow } from '../util/signals.js';

export interface ExecOptions extends CommandOptions {
  /** Its standard input. Default: none, so it reads the end at once. */
  input?: string | Uint8Array;
  /** For standard output and error together. Past it the program is killed, with `ERR_LIMIT`. Default 16; at most 500. */
  maxOutputMb?: number;
  /** For the resident memory of the program and all that it starts. Linux only. Default: no limit. */
  memoryMb?: number;
  /** Kills the program, and then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface ExecResult {
  readonly stdout: string;
  readonly stderr: string;
  readonly exitCode: number;
}

export type Exec = (file: string, args?: readonly string[], options?: ExecOptions) => Promise<ExecResult>;

export interface ExecOrder {
  readonly command: Command;
  readonly input: string | Uint8Array | undefined;
  readonly maxOutputMb: number;
  readonly memoryMb: number | undefined;
}

/** Runs the program that `value` orders, which is an `ExecOrder`. With no `value`, kills the one that has this `id`. */
export interface ExecRequest {
  readonly type: 'exec';
  readonly id: number;
  readonly value: unknown;
}

/** The attempt or service that a program belongs to. */
export interface ExecOwner {
  /** False once it has ended or been told to stop. */
  readonly live: boolean;
  /** Whether it has been told to stop. */
  readonly aborted: boolean;
  ask(request: ExecRequest): Promise<unknown>;
}

const DEFAULT_OUTPUT_MB = 16;
/** V8 has no longer strings. */
const MOST_OUTPUT_MB = 500;

const RULES = {
  ...COMMAND_RULES,
  input(value: unknown, name: string): string | Uint8Array {
    if (typeof value === 'string') return value;
    // A copy, as it is written later.
    if (ArrayBuffer.isView(value))
      return new Uint8Array(value.buffer, value.byteOffset, value.byteLength).slice();
    throw misuse(`Option "${name}" must be a string or a Uint8Array.`);
  },
  maxOutputMb: rule<number>(
    `a number of megabytes above 0, and at most ${MOST_OUTPUT_MB}`,
    (value) => typeof value === 'number' && value > 0 && value <= MOST_OUTPUT_MB,
  ),
  memoryMb(value: unknown, name: string): number {
    if (process.platform === 'linux') return integer(1)(value, name);
    throw misuse(`Option "${name}" of exec() needs Linux, as a program's memory is read from /proc.`);
  },
  signal: rule<AbortSignal>('an AbortSignal', (value) => value instanceof AbortSignal),
};

let lastId = 0;

export function execFor(owner: ExecOwner): Exec {
  return (file, args = [], options) => {
    const { promise, resolve, reject } = deferred<ExecResult>();
    const wasLive = owner.live;
    run(owner, file, args, options).then(resolve, (error: unknown) => {
      // A body that has returned hears no more, as in a worker: whatever still awaits this would have nobody to tell.
      if (wasLive && !owner.live && !owner.aborted) return;
      if (!owner.live || options?.signal?.aborted) promise.catch(ignore);
      reject(error);
    });
    return promise;
  };
}

async function run(owner: ExecOwner, file: unknown, args: unknown, options: unknown): Promise<ExecResult> {
  const { input, maxOutputMb = DEFAULT_OUTPUT_MB, memoryMb, signal, ...where } = parseOptions(RULES, options);
  const command = commandOf(fileRule(file, 'file'), argsRule(args, 'args'), where);
  if ((process as Partial<NodeJS.Process>).permission?.has('child') === false) {
    throw new SupervisorError(
      'ERR_ACCESS_DENIED',
      "exec() is refused, because Node's permission model is on here without --allow-child-process.",
    );
  }
  signal?.throwIfAborted();

  const id = ++lastId;
  const value: ExecOrder = { command, input, maxOutputMb, memoryMb };
  const cancel = (): void => void owner.ask({ type: 'exec', id, value: undefined }).catch(ignore);
  const follower = { cancel, condemn: ignore };
  if (signal) follow(signal, follower);
  try {
    return (await owner.ask({ type: 'exec', id, value })) as ExecResult;
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    if (signal) unfollow(signal, follower);
  }
}
