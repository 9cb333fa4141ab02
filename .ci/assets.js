// Copies each src/*/assets folder, which the compiler ignores, into the build.
import { cpSync, existsSync, readdirSync } from 'node:fs';

for (const folder of readdirSync('src')) {
  const assets = `src/${folder}/assets`;
  if (existsSync(assets)) cpSync(assets, `dist/${assets}`, { recursive: true });
}
