import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { defineActor } from 'overtree';

export const MAX_BYTES = 1024 * 1024;

/** A mistake of the client's. `status` is its HTTP status. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * One object for each document. Its calls run one at a time, so appends need no lock. It is saved when it is disposed
 * of: once it is idle, to make room, or at a stop. A crash loses what has been appended since it was loaded.
 */
export const document = defineActor({
  name: 'document',
  module: import.meta.url,
  timeout: '10s',
  errors: [Refusal],
  async create({ folder }, ctx) {
    const file = join(folder, `${ctx.key}.txt`);
    const saved = await readFile(file, 'utf8').catch((error) => {
      if (error.code !== 'ENOENT') throw error;
      return '';
    });
    let text = saved;
    return {
      append(more) {
        const bytes = Buffer.byteLength(text) + Buffer.byteLength(more);
        if (bytes > MAX_BYTES) throw new Refusal(413, 'The document would be too large.');
        text += more;
        return { bytes };
      },
      read() {
        if (text === '') throw new Refusal(404, 'There is no such document.');
        return text;
      },
      async [Symbol.asyncDispose]() {
        if (text === saved) return;
        // A kill in the middle of the write leaves the last version whole.
        await writeFile(`${file}.new`, text);
        await rename(`${file}.new`, file);
      },
    };
  },
});
