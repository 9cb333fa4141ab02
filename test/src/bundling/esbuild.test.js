// Whole applications, and Next.js, are in test/stacks.
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, context } from 'esbuild';
import { overtree } from 'overtree/esbuild';
import t from 'tap';
import { findReferences, replaceReferences } from '#dist/src/bundling/references.js';
import { node, ROOT, tempDir } from '../../support/index.js';

const MAIN = `import { createSupervisor } from 'overtree';
  import { first } from './first.js';
  createSupervisor().then((sup) => sup.run(first, undefined, { isolation: 'thread' })).then(console.log);`;

const taskOf = (name, body, imports = '') => `import { defineTask } from 'overtree'; ${imports}
  export const ${name} = defineTask({ name: '${name}', module: import.meta.url, run: (input, ctx) => ${body} });`;

function project(t, files) {
  const cwd = tempDir(t);
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/overtree'), 'junction');
  for (const file of Object.entries({ 'main.js': MAIN, ...files })) write(...file);
  const options = {
    absWorkingDir: cwd,
    entryPoints: ['main.js'],
    bundle: true,
    platform: 'node',
    outfile: 'out/main.js',
    logLevel: 'silent',
    plugins: [overtree()],
  };
  return { cwd, write, options, run: async () => (await node(['out/main.js'], { cwd })).stdout.trim() };
}

t.test('the ways to name a task module are found, and no line moves', async (t) => {
  const found = (source) => findReferences(`// overtree\n${source}`, '/app/a.ts');
  for (const own of [
    '{ module: import.meta.url }',
    '{module:__filename,',
    'const module = import.meta.filename;',
    'module: __filename // why\r\n',
    'const module: string = import.meta.url\n',
    '{ module: import.meta.url as string }',
    '{ module: import.meta.filename!, name }',
    `{ 'module': import.meta.url }`,
    '{ module: /** here */ import.meta.url }',
    '{ module: // here\r\n import.meta.url }',
  ])
    t.strictSame(found(own), ['/app/a.ts'], own);
  const other = `importTask<{ a: Array<1> }, 2>(\n  new URL(\n"../b.js",\n import.meta.url,\n),\n{})`;
  t.strictSame(found(other), ['/b.js']);
  t.equal(
    replaceReferences(other, '/app/a.ts', () => 'B'),
    'importTask<{ a: Array<1> }, 2>(\n  B\n\n\n,\n{})',
  );
  for (const neither of [
    "new URL('data.json', import.meta.url)",
    'module: __filename.slice(1)',
    'submodule: __filename',
    'module: /* a */ other, file: /* b */ __filename,',
    'module: __filename != other',
  ])
    t.strictSame(found(neither), [], neither);
  t.strictSame(findReferences('log.child({ module: __filename })', '/app/a.ts'), []);
});

t.test('task modules may import one another in a circle, and a rebuild follows an edit', async (t) => {
  const second = (word) => taskOf('second', `first.name + ' ${word}'`, `import { first } from './first.js';`);
  const { options, run, write } = project(t, {
    'first.js': taskOf(
      'first',
      `ctx.run(second, 0, { isolation: 'process' })`,
      `import { second } from './second.js';`,
    ),
    'second.js': second('old'),
  });
  const watcher = await context(options);
  t.teardown(() => watcher.dispose());
  await watcher.rebuild();
  t.equal(await run(), 'first old');
  write('second.js', second('new'));
  await watcher.rebuild();
  t.equal(await run(), 'first new');
});

t.test('a CommonJS task module works in an ES bundle, with its require', async (t) => {
  const { options, run, write } = project(t, {
    'first.js': `export { first } from './first.cjs';`,
    'first.cjs': `exports.first = require('overtree').defineTask({ name: 'first', module: __filename, run: () => require('node:path').sep });`,
  });
  write('package.json', '{ "type": "module" }');
  const banner = {
    js: `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);`,
  };
  await build({ ...options, format: 'esm', banner });
  t.equal(await run(), '/');
});

t.test("the build's definitions and plugins hold for workers, and its end comes once", async (t) => {
  const { options, run } = project(t, {
    'first.js': taskOf('first', 'word + MARK', `import word from 'virtual';`),
  });
  let ends = 0;
  const virtual = {
    name: 'virtual',
    setup(build) {
      build.onResolve({ filter: /^virtual$/ }, ({ path }) => ({ path, namespace: 'virtual' }));
      build.onLoad({ filter: /./, namespace: 'virtual' }, () => ({ contents: 'tea', loader: 'text' }));
      build.onEnd(() => void ends++);
    },
  };
  await build({ ...options, define: { MARK: '"!"' }, plugins: [virtual, overtree()] });
  t.strictSame([await run(), ends], ['tea!', 1]);
});

t.test(
  'a build that writes nothing gets the files, and one with nowhere to put them is refused',
  async (t) => {
    const { cwd, options } = project(t, { 'first.js': taskOf('first', '1') });
    const { outputFiles } = await build({ ...options, write: false });
    t.match(
      outputFiles.map(({ path }) => path),
      [/out\/main\.js$/, /out\/overtree-tasks\/first\.bundled-\w{12}\.mjs$/],
    );
    t.notOk(readdirSync(cwd).includes('out'));
    await t.rejects(build({ ...options, outfile: undefined }), { message: /needs "outdir" or "outfile"/ });
  },
);

for (const format of ['esm', 'cjs']) {
  t.test(`a minified ${format} bundle for an old target keeps classes, names and assets`, async (t) => {
    const { options, run, write } = project(t, {
      'package.json': JSON.stringify({ type: format === 'esm' ? 'module' : 'commonjs' }),
      'note.txt': 'No tea.',
      'refuse.mjs': `import { readFileSync } from 'node:fs';
        import note from './note.txt';
        export class Refused extends Error {}
        export default () => { throw new Refused(readFileSync(__dirname + '/' + note, 'utf8')); };`,
    });
    write(
      'main.mjs',
      `import { createSupervisor, importTask } from 'overtree';
      import { Refused } from './refuse.mjs';
      const refuse = importTask(new URL('./refuse.mjs', import.meta.url), { errors: [Refused], isolation: 'thread' });
      createSupervisor().then((sup) => sup.run(refuse)).catch((error) => console.log(refuse.name, error instanceof Refused, error.message));`,
    );
    const more = { entryPoints: ['main.mjs'], minify: true, target: 'es2019', loader: { '.txt': 'file' } };
    await build({ ...options, ...more, format });
    t.equal(await run(), 'refuse true No tea.');
  });
}

t.test('an error keeps its class when the bundle has another of that name', async (t) => {
  const { options, run } = project(t, {
    'other.js': 'export class NotFound extends Error {}',
    'find.js': `export class NotFound extends Error {}
      export default () => { throw new NotFound(); };`,
    'main.js': `import { createSupervisor, importTask } from 'overtree';
      import { NotFound as Other } from './other.js';
      import { NotFound } from './find.js';
      const find = importTask(new URL('./find.js', import.meta.url), { errors: [NotFound], isolation: 'thread' });
      createSupervisor().then((sup) => sup.run(find)).catch((error) => console.log(error instanceof NotFound, error instanceof Other));`,
  });
  await build(options);
  t.equal(await run(), 'true false');
});

t.test('a mistake in a task module is reported where it is', async (t) => {
  const { options } = project(t, { 'first.js': taskOf('first', '1', `import './missing.js';`) });
  await t.rejects(build(options), { message: /first\.js:1:\d+: ERROR: Could not resolve "\.\/missing\.js"/ });
});
