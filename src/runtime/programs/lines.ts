import type { Readable } from 'node:stream';
import { deferred } from '../../../supervisor/base/deferred.js';
import { Stint } from '../../../supervisor/base/stint.js';
import { realTimer } from '../../../supervisor/base/timers.js';
import { printable } from '../../../workers/programs/errors.js';
import type { Program } from '../../../workers/programs/program.js';

const LONGEST_LINE = 16 * 1024;
/** After this many bytes it pauses, so a flood takes only a share of the host, and a logger that buffers can keep up. */
const BATCH = 64 * 1024;
const PAUSE_MS = 10;
/** What a line counts for, besides its text. */
const BYTES_PER_LINE = 256;
/** More than a pipe holds. Only a descendant that could not be found writes on after the program's death. */
const MOST_LEFT = 2 ** 20;

/**
 * Gives `hear` each line of `pipe` that is not blank, as printable text. The rest of a line that is too long is dropped.
 * It reads no faster than it passes lines on, so a program that writes faster has to wait. It never rejects.
 *
 * @param signal Has it drop the rest. It then resolves with false, if there was any.
 */
export async function readLines(
  pipe: Readable,
  hear: (line: string, truncated: boolean) => void,
  program: Pick<Program, 'dying' | 'dead'>,
  signal: AbortSignal,
): Promise<boolean> {
  const line = Buffer.allocUnsafe(LONGEST_LINE);
  /** Of the present line, including what was dropped. */
  let length = 0;
  let batch = 0;
  const stint = new Stint(1);
  const pass = (): void => {
    const text = printable(line.toString('utf8', 0, Math.min(length, LONGEST_LINE))).trimEnd();
    if (text !== '') hear(text, length > LONGEST_LINE);
  };

  for await (const chunk of chunksOf(pipe, program.dead)) {
    for (let start = 0; start < chunk.length;) {
      if (signal.aborted) return false;
      const newline = chunk.indexOf('\n', start);
      const end = newline < 0 ? chunk.length : newline;
      if (length <= LONGEST_LINE) {
        chunk.copy(line, length, start, end);
        length += end - start;
        // A line that is too long is passed on at once, as its end may never come.
        if (newline >= 0 || length > LONGEST_LINE) pass();
      }
      if (newline >= 0) length = 0;
      batch += end - start + BYTES_PER_LINE;
      start = end + 1;
      if (batch >= BATCH && !program.dying) {
        await new Promise<void>((resolve) => realTimer(PAUSE_MS, resolve));
        batch = 0;
        stint.restart();
      } else if (stint.spent()) await stint.rest();
    }
  }
  if (length <= LONGEST_LINE) pass();
  return true;
}

/** Reads one chunk ahead while the writer lives. Then it takes the rest, as the pipe is closed before a slow logger is done. */
async function* chunksOf(pipe: Readable, dead: Promise<void>): AsyncGenerator<Buffer, void> {
  const chunks: Buffer[] = [];
  let room = 0;
  let closed = false;
  let changed = deferred();
  pipe.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    if ((room -= chunk.length) <= 0) pipe.pause();
    changed.resolve();
  });
  pipe.on('close', () => ((closed = true), changed.resolve()));
  void dead.then(() => ((room = MOST_LEFT), pipe.resume()));

  while (chunks.length > 0 || !closed) {
    if (chunks.length > 0) yield chunks.shift()!;
    else {
      pipe.resume();
      await (changed = deferred()).promise;
    }
  }
}
