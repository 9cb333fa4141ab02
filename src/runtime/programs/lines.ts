import type { Readable } from 'node:stream';
import { Stint } from '../../../supervisor/base/stint.js';
import { realTimer } from '../../../supervisor/base/timers.js';
import { printable } from '../../../workers/programs/errors.js';

const LONGEST_LINE = 16 * 1024;
/** After this many bytes it pauses, so a flood takes only a share of the host, and a logger that buffers can keep up. */
const BATCH = 64 * 1024;
const PAUSE_MS = 10;
/** What a line counts for, besides its text. */
const BYTES_PER_LINE = 256;

/**
 * Gives `hear` each line of `pipe` that is not blank, as printable text. The rest of a line that is too long is dropped.
 * It reads no faster than it passes lines on, so a program that writes faster has to wait. It never rejects.
 *
 * @param hurry Whether the writer is dead, so that only what is in the pipe is left.
 */
export async function readLines(
  pipe: Readable,
  hear: (line: string, truncated: boolean) => void,
  hurry: () => boolean,
): Promise<void> {
  const line = Buffer.allocUnsafe(LONGEST_LINE);
  /** Of the present line, including what was dropped. */
  let length = 0;
  let batch = 0;
  const stint = new Stint(1);
  const pass = (): void => {
    const text = printable(line.toString('utf8', 0, Math.min(length, LONGEST_LINE))).trimEnd();
    if (text !== '') hear(text, length > LONGEST_LINE);
  };

  try {
    for await (const chunk of pipe as AsyncIterable<Buffer>) {
      for (let start = 0; start < chunk.length;) {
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
        if (batch >= BATCH && !hurry()) {
          await new Promise<void>((resolve) => realTimer(PAUSE_MS, resolve));
          batch = 0;
          stint.restart();
        } else if (stint.spent()) await stint.rest();
      }
    }
  } catch {
    // The pipe was closed while something still held its other end.
  }
  if (length <= LONGEST_LINE) pass();
}
