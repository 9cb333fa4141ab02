// The second half of the build, after the compiler has written one file for each source file.
import { cpSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

for (const folder of readdirSync('src')) {
  const assets = `src/${folder}/assets`;
  if (existsSync(assets)) cpSync(assets, `dist/${assets}`, { recursive: true });
}

// Coverage is measured on the compiler's own files.
if (process.argv.includes('--unmerged')) process.exit();

// Node takes most of a millisecond for each module, in the host and again in every worker. So the core's entry
// points are replaced with a few large files. Chunks sit two folders below workers/, as pool/link/link.ts expects.
const merged = {
  outbase: '.',
  outdir: 'dist',
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'node20.20',
  sourcemap: true,
  // Less to parse. Names stay, for stack traces, and lines stay short, as Node prints the one that threw.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 160,
  logLevel: 'warning',
};
rmSync('dist/workers/pool/chunks', { recursive: true, force: true });
await build({ ...merged, entryPoints: ['workers/guest/*-entry.ts', 'workers/guest/watchdog.ts'] });
await build({
  ...merged,
  entryPoints: ['src/index.ts', 'src/extension.ts'],
  splitting: true,
  // Reached from every entry point, all that the root imports lands in one chunk.
  inject: ['src/define-actor.ts', 'workers/util/this-thread.ts'],
  chunkNames: 'workers/pool/chunks/[name]-[hash]',
});
