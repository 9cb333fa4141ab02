import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { typeErrors } from './support/typescript.js';

t.test('inputs and results are inferred, and misuse does not compile', async (t) => {
  const folder = join(import.meta.dirname, 'types');
  t.strictSame(typeErrors(readdirSync(folder).map((file) => join(folder, file))), []);
});
