// The second half of the build. The compiler has written one file for each source file, which the tests of internals
// import. This writes what is published, in dist/lib.
import { cpSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { writeBundles, writeStandIns } from './build/code.js';
import { writeTypes } from './build/types.js';

for (const folder of readdirSync('src')) {
  const assets = `src/${folder}/assets`;
  if (existsSync(assets)) cpSync(assets, `dist/${assets}`, { recursive: true });
}

rmSync('dist/lib', { recursive: true, force: true });
writeTypes();
// Coverage is measured on the compiler's own files.
await (process.argv.includes('--unmerged') ? writeStandIns() : writeBundles());
