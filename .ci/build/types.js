// One set of declarations, as CommonJS, so that a task's type is the same to `import` and to `require`. In a file that has a
// public type, whatever would bring in the runtime's own types is marked as internal, and the compiler leaves it out.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXPORTED, write } from './entries.js';

const RELATIVE_IMPORT = /(?<=(?:from |import\()['"])(\.[^'"]*)\.js(?=['"])/g;

export function writeTypes() {
  // It grows as it is walked, to all that the entries refer to.
  const reached = new Set(Object.values(EXPORTED));
  for (const source of reached) {
    const text = readFileSync(`dist/${source}.d.ts`, 'utf8');
    for (const [, path] of text.matchAll(RELATIVE_IMPORT)) reached.add(join(source, '..', path));
    write(`types/${source}.d.cts`, text.replace(RELATIVE_IMPORT, '$1.cjs'));
  }
  for (const [name, source] of Object.entries(EXPORTED)) {
    for (const extension of ['cts', 'mts'])
      write(`cjs/${name}.d.${extension}`, `export * from '../types/${source}.cjs';\n`);
  }
}
