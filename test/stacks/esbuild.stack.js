import { rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { application, EXPECTED, NODES, RESUMED } from './support.js';

const app = await application(t, ['shared', 'bundled', 'esbuild'], {
  packages: ['esbuild@0.28.2'],
  sqlite: true,
});
const build = (options) => app.run('node build.js', { env: { OPTIONS: JSON.stringify(options) } });

t.test('without the plugin, each way of failing names it', async (t) => {
  for (const external of [[], ['overtree']]) {
    for (const [format, extension] of Object.entries({ esm: '.mjs', cjs: '.cjs' })) {
      await build({ plugins: [], format, outExtension: { '.js': extension }, external });
      t.match(
        await app.attempt(`node dist/main${extension}`),
        { code: 1, stderr: /"overtree\/esbuild"/ },
        format,
      );
    }
  }
});

t.test('with it, a run in a journal is resumed', async (t) => {
  for (const [format, extension] of Object.entries({ esm: '.mjs', cjs: '.cjs' })) {
    await build({
      entryPoints: ['src/journal.ts'],
      format,
      outExtension: { '.js': extension },
      minify: true,
    });
    for (const node of NODES)
      t.strictSame(
        await app.on(node).attempt(`node dist/journal${extension}`),
        { code: 0, stdout: `${RESUMED}\n`, stderr: '' },
        `${format} on ${node}`,
      );
  }
});

t.test('with it, a bundle runs without its sources, wherever it is moved', async (t) => {
  await build({ outdir: 'built/esm' });
  await build({
    outdir: 'built/cjs',
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    minify: true,
    sourcemap: true,
  });
  await build({
    outdir: 'built/split',
    splitting: true,
    entryPoints: { 'deep/in/main': 'src/main.ts', t: 'src/tasks.ts' },
  });
  rmSync(join(app.dir, 'src'), { recursive: true });
  await app.run('mv built "moved here"');
  for (const main of ['esm/main.js', 'cjs/main.cjs', 'split/deep/in/main.js'])
    t.equal((await app.run(`node "moved here/${main}"`)).stdout, `TEA: ${EXPECTED}`, main);
});
