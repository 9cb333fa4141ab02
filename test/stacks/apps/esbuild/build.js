import { build } from 'esbuild';
import { overtree } from 'overtree/esbuild';

await build({
  entryPoints: ['src/main.ts'],
  bundle: true,
  platform: 'node',
  format: 'esm',
  outdir: 'dist',
  plugins: [overtree()],
  ...JSON.parse(process.env.OPTIONS ?? '{}'),
});
