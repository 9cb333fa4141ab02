import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { freePort } from '../../examples/cluster/free-port.js';
import { until } from '../support/index.js';
import { application, EXPECTED, folder, PNPM, RESUMED, startServer, TARBALL } from './support.js';

const NEXT = 'node_modules/next/dist/bin/next';
const OTHERS = ['react@19', 'react-dom@19', 'typescript@5.9.3', '@types/node@20', '@types/react@19'];

const OFFLINE = {
  NODE_OPTIONS: `--require ${JSON.stringify(join(import.meta.dirname, 'apps/next/offline.cjs'))}`,
};

const install = (t, packages) =>
  application(t, ['shared', 'bundled', 'next'], { packages: [...packages, ...OTHERS], sqlite: true });

/** Starts a server, does `work` with a function that fetches text from it, and stops it. */
async function serving(t, app, args, work) {
  // A standalone server takes 0 for "no port given".
  const PORT = String(await freePort());
  const { url, child, closed, printed, output } = await startServer(t, app, args, {
    PORT,
    HOSTNAME: '127.0.0.1',
    ...OFFLINE,
  });
  try {
    await printed(/Ready in/);
    await work(async (path, method) => (await fetch(url + path, { method })).text(), output);
  } finally {
    // So that it stops the server that it has forked.
    child.kill();
    await closed;
  }
}

/** Moves a standalone build to a folder of its own. */
function deploy(t, app) {
  const deployed = folder(t, []);
  cpSync(join(app.dir, '.next/standalone'), deployed.dir, { recursive: true, verbatimSymlinks: true });
  rmSync(join(app.dir, '.next'), { recursive: true });
  return deployed;
}

const dev = (flags) => [NEXT, 'dev', '--hostname', '127.0.0.1', ...flags];

for (const [packages, ...bundlers] of [
  [['next@16.5.3', 'esbuild@0.28.2'], ['--turbopack'], ['--webpack']],
  [['next@15.5.31', 'esbuild@0.19.0'], []],
]) {
  t.test(packages.join(' with '), async (t) => {
    const app = await install(t, packages);
    const [rates, shout] = [app.read('src/rates.ts'), app.read('src/shout.ts')];

    for (const flags of bundlers) {
      await serving(t, app, dev(flags), async (get) => {
        t.equal(await get('/price?item=tea'), 'TEA 20', `next dev ${flags}`);
        t.equal(await get('/resume', 'POST'), RESUMED, 'with a journal');
        app.write('src/rates.ts', rates.replace('= 2', '= 3'));
        await until(async () => (await get('/price?item=tea')) === 'TEA 30');
        // Only workers import this one.
        app.write('src/shout.ts', shout.replace('()', "() + '!'"));
        await until(async () => (await get('/price?item=tea')) === 'TEA! 30');
        t.equal(`${await get('/exercise', 'POST')}\n`, EXPECTED.replaceAll('20', '30'), 'edits take effect');
      });
      app.write('src/rates.ts', rates);
      app.write('src/shout.ts', shout);

      // The second build finds the cache of the first.
      for (let left = flags[0] === '--turbopack' ? 2 : 1; left > 0; left--)
        await app.run(`next build ${flags}`, { env: OFFLINE });
      await serving(t, deploy(t, app), ['server.js'], async (get, output) => {
        t.equal(await get('/price?item=tea'), 'TEA 20', `a standalone build ${flags}`);
        t.match(await get('/'), /Total: 20/);
        t.equal(await get('/resume', 'POST'), RESUMED, 'with a journal');
        t.equal(`${await get('/exercise', 'POST')}\n`, EXPECTED);
        t.match(output.stderr, /"level":40.*ran longer than its timeout/, 'with the default logger');
      });
    }

    app.write('next.config.ts', 'export default {};');
    await serving(t, app, dev([]), async (get, output) => {
      await get('/exercise', 'POST');
      await t.resolves(
        until(() => /withOvertree\(\)/.test(output.stdout + output.stderr)),
        'an error names the fix',
      );
    });
  });
}

t.test('in a pnpm workspace, with classes of errors and external packages', async (t) => {
  const tools = folder(t, 'commonjs');
  await tools.install(PNPM);
  const app = folder(t, ['shared', 'bundled', 'next', 'workspace']);
  const add = `${tools.dir}/node_modules/.bin/pnpm add --store-dir ${tools.dir}/store --ignore-scripts`;
  await app.run(`${add} -w next@16.5.3 esbuild@0.28.2 ${OTHERS.join(' ')} 'kit@workspace:*' ${TARBALL}`);
  const check = (when) => async (get) =>
    t.equal(await get('/kit', 'POST'), '[true,"Tea is 1m late","size","1KB"]', when);

  await serving(t, app, dev([]), check('next dev'));
  for (const bundler of ['--turbopack', '--webpack']) {
    const { stdout, stderr } = await app.run(`next build ${bundler}`, { env: OFFLINE });
    t.notMatch(stdout + stderr, /Failed to copy|EISDIR/);
    const deployed = deploy(t, app);
    await serving(t, deployed, ['server.js'], check(`a standalone build ${bundler}`));
    const link = 'node_modules/.pnpm/pino@*/node_modules/pino-abstract-transport';
    t.match(
      await deployed.attempt(`test -L ${link} -a -d ${link}`),
      { code: 0 },
      'links that only workers use',
    );
  }
});
