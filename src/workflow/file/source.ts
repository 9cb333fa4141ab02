import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import { invalidFile, type FilePosition, type WorkflowProblem } from '../errors.js';
import { LIMITS, MIB } from '../limits.js';

/** The text of a file, and the problems found in it so far. */
export class Source {
  readonly #problems = new Map<string, WorkflowProblem>();
  readonly #lineStarts = [0];
  #reports = 0;

  constructor(
    readonly file: string,
    readonly text: string,
  ) {
    for (const { index } of text.matchAll(/\n/g)) this.#lineStarts.push(index + 1);
  }

  get isSound(): boolean {
    return this.#problems.size === 0;
  }

  position(offset: number): FilePosition {
    let [low, high] = [0, this.#lineStarts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.#lineStarts[middle]! <= offset) low = middle;
      else high = middle - 1;
    }
    return { file: this.file, line: low + 1, column: offset - this.#lineStarts[low]! + 1 };
  }

  /** Notes a problem, once however many aliases lead to it. Throws if there are too many to go on. */
  report(offset: number, message: string): void {
    this.#problems.set(`${offset} ${message}`, { ...this.position(offset), message });
    if (++this.#reports >= LIMITS.problems) this.assertSound();
  }

  /** Notes a problem that leaves nothing worth reading, and throws. */
  refuse(offset: number, message: string): never {
    this.report(offset, message);
    throw invalidFile([...this.#problems.values()]);
  }

  assertSound(): void {
    if (!this.isSound) throw invalidFile([...this.#problems.values()]);
  }
}

/** Reads UTF-8 or UTF-16, with any kind of line ending. */
export async function readSource(file: string, maxBytes: number): Promise<Source> {
  const unread = new Source(file, '');
  // One byte more than is allowed tells that it is too large, even if it is a pipe that never ends.
  const bytes = await buffer(createReadStream(file, { end: maxBytes })).catch((error: unknown) =>
    unread.refuse(0, `The file cannot be read: ${messageOf(toError(error))}`),
  );
  if (bytes.length > maxBytes)
    unread.refuse(0, `The file is over the limit of ${maxBytes / MIB} MiB. Have a task read large data.`);

  const encoding = encodingOf(bytes);
  const decode = (fatal: boolean): Source =>
    new Source(file, new TextDecoder(encoding, { fatal }).decode(bytes).replace(/\r\n?/g, '\n'));
  let source: Source;
  try {
    source = decode(true);
  } catch {
    source = decode(false);
    source.refuse(source.text.indexOf('\ufffd'), `This is not ${encoding.toUpperCase()} text. ${RESAVE}`);
  }
  const zero = source.text.indexOf('\0');
  if (zero >= 0) source.refuse(zero, `This is a NUL character, which text does not contain. ${RESAVE}`);
  return source;
}

const RESAVE = 'Save the file as UTF-8.';

/** As YAML has it: by the byte order mark, or else by the zero half of an ASCII first character. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  return (first === 0xff && second === 0xfe) || second === 0 ? 'utf-16le' : 'utf-8';
}
