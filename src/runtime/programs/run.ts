import { realTimer } from '../../../supervisor/base/timers.js';
import type { ExecOrder, ExecResult } from '../../../workers/context/exec.js';
import { overLimit, programFailed, withOutput } from '../../../workers/programs/errors.js';
import { Program } from '../../../workers/programs/program.js';

const MEMORY_POLL_MS = 50;

/** Runs a program to its end. However it settles, the program's family is dead by then. */
export async function runProgram(order: ExecOrder, signal: AbortSignal): Promise<ExecResult> {
  const { command, input, maxOutputMb, memoryMb } = order;
  const program = await Program.start(command, input, signal);
  let exceeded: Error | undefined;
  const exceed = (limit: 'maxOutputMb' | 'memoryMb', mb: number): void => {
    exceeded ??= overLimit(command.file, limit, mb);
    program.kill();
  };

  let room = Math.floor(maxOutputMb * 2 ** 20);
  const [stdout, stderr] = [program.stdout, program.stderr].map((pipe) => {
    const kept = new Bytes();
    pipe.on('data', (chunk: Buffer) => {
      if (chunk.length > room) exceed('maxOutputMb', maxOutputMb);
      kept.add(chunk.subarray(0, room));
      room = Math.max(0, room - chunk.length);
    });
    return kept;
  });
  if (memoryMb !== undefined) void watchMemory(program, memoryMb, () => exceed('memoryMb', memoryMb));
  if (signal.aborted) program.kill();
  else signal.addEventListener('abort', () => program.kill());

  const exit = await program.ended;
  signal.throwIfAborted();
  const output = { stdout: stdout!.text(), stderr: stderr!.text() };
  if (!exceeded && 'exitCode' in exit && exit.exitCode === 0) return { ...output, exitCode: 0 };
  throw withOutput(exceeded ?? programFailed(command.file, exit, output.stderr), output);
}

/** All programs are weighed at the same moment, so that they share one reading of the process table. */
let poll: Promise<void> | undefined;

async function watchMemory(program: Program, limitMb: number, exceeded: () => void): Promise<void> {
  while (!program.dying) {
    await (poll ??= new Promise((resolve) =>
      realTimer(MEMORY_POLL_MS, () => resolve((poll = undefined))).unref(),
    ));
    // It takes a file descriptor to find out.
    const mb = await program.residentMb().catch(() => 0);
    if (mb > limitMb && !(program.dying as boolean)) exceeded();
  }
}

/** One buffer, because a list of chunks would cost far more than its bytes if a program wrote them one at a time. */
class Bytes {
  #buffer = Buffer.alloc(0);
  #length = 0;

  add(chunk: Buffer): void {
    const length = this.#length + chunk.length;
    if (length > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(length, 2 * this.#buffer.length));
      this.#buffer.copy(larger, 0, 0, this.#length);
      this.#buffer = larger;
    }
    this.#buffer.set(chunk, this.#length);
    this.#length = length;
  }

  text(): string {
    return this.#buffer.toString('utf8', 0, this.#length);
  }
}
