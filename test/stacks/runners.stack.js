// Test runners: real workers, mocks in serial mode, and fake timers. The tests are in apps/runners/suites.cjs.
import { mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { application, folder, NEWER, NODES, TARBALL } from './support.js';

/** The counts from a runner's JSON report. It must also end by itself. */
async function passed(app, command, env) {
  const { stderr } = await app.run(`${command} --outputFile report.json`, { env });
  const { numPassedTests, numTotalTests } = JSON.parse(app.read('report.json'));
  return [
    numPassedTests,
    numTotalTests,
    /did not exit|failed to exit|Warning: (?!VM Modules)/.test(stderr) && stderr,
  ];
}

const babelConfig = (...presets) =>
  JSON.stringify({ targets: { node: 'current' }, presets: presets.map((name) => `@babel/preset-${name}`) });

for (const version of ['29.7.0', '30.5.2']) {
  t.test(`Jest ${version}, in CommonJS with no configuration`, async (t) => {
    const peers = [
      'yaml@2',
      'quickjs-emscripten-core@0.32',
      '@jitl/quickjs-wasmfile-release-sync@0.32',
      'prom-client@15',
    ];
    const app = await application(t, ['shared', 'runners', 'commonjs', 'jest-commonjs'], {
      packages: [`jest@${version}`, ...peers],
      sqlite: true,
    });
    for (const node of NODES) t.strictSame(await passed(app.on(node), 'jest --json'), [10, 10, false], node);
    const fakedFromTheStart = `jest --json --config '{"fakeTimers":{"enableGlobally":true}}' workers mocks journal`;
    t.strictSame(await passed(app, fakedFromTheStart), [5, 5, false]);
  });
}

t.test('Jest, with ES modules', async (t) => {
  const app = await application(t, ['shared', 'runners', 'esm', 'jest-esm'], {
    packages: ['jest@30.5.2'],
    sqlite: true,
  });
  const env = { NODE_OPTIONS: '--experimental-vm-modules' };
  for (const node of NODES) t.strictSame(await passed(app.on(node), 'jest --json', env), [5, 5, false], node);
});

for (const [transformer, ...packages] of [
  ['ts-jest', 'ts-jest@29.4.15', 'typescript@5.9.3', '@types/node@20', '@types/jest@30'],
  ['@swc/jest', '@swc/jest@0.2.39', '@swc/core@1'],
  ['babel-jest', '@babel/preset-env@7', '@babel/preset-typescript@7'],
]) {
  t.test(`Jest, with ${transformer}`, async (t) => {
    const app = await application(t, ['shared', 'runners', 'typescript', 'jest-typescript'], {
      packages: ['jest@30.5.2', ...packages],
    });
    app.write('jest.config.json', JSON.stringify({ transform: { '\\.ts$': transformer } }));
    if (transformer === 'babel-jest') app.write('.babelrc', babelConfig('env', 'typescript'));
    app.write('tsconfig.json', app.read('tsconfig.json').replace('["node"]', '["node", "jest"]'));
    for (const node of NODES) t.strictSame(await passed(app.on(node), 'jest --json'), [4, 4, false], node);
  });
}

t.test('Jest, with JavaScript for babel-jest, and in jsdom', async (t) => {
  const app = await application(t, ['shared', 'runners', 'typescript', 'jest-typescript'], {
    packages: ['jest@30.5.2', 'jest-environment-jsdom@30', '@babel/preset-env@7'],
  });
  app.write('.babelrc', babelConfig('env'));
  for (const name of readdirSync(join(app.dir, 'src'))) {
    app.write(`src/${name.replace('.ts', '.js')}`, app.read(`src/${name}`).replace(/: (number|void)/g, ''));
    rmSync(join(app.dir, 'src', name));
  }
  app.write('src/rates.js', 'export const rate = () => 2;');
  for (const node of NODES) {
    for (const env of ['node', 'jsdom'])
      t.strictSame(
        await passed(app.on(node), `jest --json --env ${env}`),
        [4, 4, false],
        `${env} on ${node}`,
      );
  }
});

t.test('Jest, with a project in which babel-jest compiles a mix of languages and module forms', async (t) => {
  const app = await application(t, ['commonjs', 'jest-mixed'], {
    packages: [
      'jest@30.5.2',
      'typescript@5.9.3',
      ...['env', 'react', 'typescript'].map((name) => `@babel/preset-${name}@7`),
    ],
  });
  app.write('.babelrc', babelConfig('env', 'react', 'typescript'));
  for (const node of NODES)
    t.strictSame(await passed(app.on(node), 'jest --json mixed'), [8, 8, false], node);
});

t.test(
  'Jest, with the compiler and the settings that the tests use, and tasks in a package beside them',
  async (t) => {
    const root = folder(t, 'jest-monorepo');
    const app = root.in('app');
    await app.install('jest@30.5.2', 'typescript@5.9.3', TARBALL);
    mkdirSync(join(root.dir, 'tasks/node_modules'));
    symlinkSync(join(app.dir, 'node_modules/overtree'), join(root.dir, 'tasks/node_modules/overtree'));

    // Each is installed beside those before it.
    const setups = [
      ['babel-jest', '@babel/preset-env@7', '@babel/preset-typescript@7'],
      ['@swc/jest', '@swc/jest@0.2.39', '@swc/core@1'],
      ['ts-jest', 'ts-jest@29.4.15'],
    ];
    for (const [transformer, ...packages] of setups) {
      await app.install(...packages);
      for (const node of NODES)
        t.strictSame(
          await passed(app.on(node), 'jest --json', { TRANSFORMER: transformer }),
          [1, 1, false],
          `${transformer} on ${node}`,
        );
    }
  },
);

for (const [version, options] of [
  ['3.2.7', {}],
  ['5.1.2', NEWER],
]) {
  t.test(`vitest ${version}, with TypeScript`, options, async (t) => {
    const app = await application(t, ['shared', 'runners', 'bundled', 'vitest'], {
      packages: [`vitest@${version}`, 'tsx@4'],
      node: options.node,
      sqlite: true,
    });
    app.write(
      'vitest.config.js',
      `export default { resolve: { alias: { '@': import.meta.dirname + '/src' } } };`,
    );
    for (const pool of ['forks', 'threads', 'vmThreads'])
      t.strictSame(await passed(app, `vitest run --reporter json --pool ${pool}`), [5, 5, false], pool);
  });
}
