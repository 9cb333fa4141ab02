// Other ways to install and to run it.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { application, EXPECTED, folder, NODES, PNPM, TARBALL } from './support.js';

const tools = folder(t, 'commonjs');
await tools.install(PNPM, '@yarnpkg/cli-dist@4.19.0', 'postject@1.0.0-alpha.6');
const tool = (name) => join(tools.dir, 'node_modules/.bin', name);

t.test('pnpm', async (t) => {
  const app = folder(t, ['shared', 'esm']);
  await app.run(`${tool('pnpm')} add --store-dir ${tools.dir}/store ${TARBALL}`);
  t.equal((await app.run('node src/main.js')).stdout, EXPECTED);
});

for (const kind of ['esm', 'commonjs']) {
  t.test(`Yarn Plug'n'Play, in ${kind}`, async (t) => {
    const app = folder(t, ['shared', kind]);
    const registry = (await app.run('npm config get registry')).stdout.trim();
    const env = {
      YARN_NPM_REGISTRY_SERVER: registry,
      YARN_UNSAFE_HTTP_WHITELIST: new URL(registry).hostname,
      YARN_GLOBAL_FOLDER: join(tools.dir, 'yarn'),
      YARN_ENABLE_IMMUTABLE_INSTALLS: 'false',
    };
    await app.run(`${tool('yarn')} add overtree@${TARBALL}`, { env });
    t.match(app.read('.pnp.cjs'), /overtree-file-.*\.zip/);
    for (const node of NODES) {
      for (const flag of ['', '--own-env'])
        t.equal(
          (await app.on(node).run(`${tool('yarn')} node src/main.js ${flag}`, { env })).stdout,
          EXPECTED,
        );
    }
  });
}

t.test('pm2 lets it drain, in fork mode and in cluster mode', async (t) => {
  const app = await application(t, ['shared', 'esm', 'pm2'], { packages: ['pm2@7.0.4'] });
  // A daemon of this test's own.
  const pm2 = (command) => app.run(`pm2 ${command}`, { env: { PM2_HOME: join(app.dir, '.pm2') } });
  app.write('.pm2/touch', '');
  try {
    await pm2('start ecosystem.config.cjs');
    await pm2('stop all');
  } finally {
    await pm2('kill');
  }
  for (const mode of ['fork', 'cluster'])
    t.equal(app.read(`${mode}.txt`), `${EXPECTED}drained\ndrained\n`, mode);
});

t.test('a single executable is refused process workers, unless it has an execPath', async (t) => {
  const app = await application(t, ['shared', 'commonjs', 'executable']);
  copyFileSync(process.execPath, join(app.dir, 'service'));
  await app.run('node --experimental-sea-config sea.json');
  const fuse = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';
  await app.run(`${tool('postject')} service NODE_SEA_BLOB sea.blob --sentinel-fuse ${fuse}`);
  t.match((await app.run('./service')).stdout, /single executable application.*"execPath"/);
  t.equal((await app.run(`./service ${process.execPath}`)).stdout, EXPECTED);
});
