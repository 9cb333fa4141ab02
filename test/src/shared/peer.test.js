import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { findInstalled } from '#dist/src/shared/installed.js';
import { isOlder } from '#dist/src/shared/peer-versions.js';
import { importPeer } from '#dist/src/shared/peer.js';
import { tempDir } from '../../support/index.js';

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
}

t.test('a version is read whatever the package exports', async (t) => {
  const EXPORTS = {
    everything: undefined,
    'its package.json': { './package.json': './package.json' },
    'only its code': './lib/index.js',
    'only for import': { import: './lib/index.js' },
  };
  for (const [name, exports] of Object.entries(EXPORTS)) {
    const dir = tempDir(t);
    // As pnpm lays it out.
    write(join(dir, 'store/pkg/package.json'), { name: 'pkg', version: '1.2.3', exports });
    write(join(dir, 'store/pkg/lib/package.json'), { type: 'module' });
    write(join(dir, 'store/pkg/lib/index.js'), '');
    mkdirSync(join(dir, 'node_modules'));
    symlinkSync(join(dir, 'store/pkg'), join(dir, 'node_modules/pkg'));
    t.equal(findInstalled('pkg', join(dir, 'main.js')).version, '1.2.3', name);
  }
});

t.test('a package that is absent, damaged or another under its name has no version', async (t) => {
  const dir = tempDir(t);
  write(join(dir, 'node_modules/damaged/package.json'), '{');
  write(join(dir, 'node_modules/alias/package.json'), { name: 'fork', version: '0.1.0' });
  for (const name of ['absent', 'damaged', 'alias'])
    t.equal(findInstalled(name, join(dir, 'main.js')), undefined);
});

t.test('versions are compared by number, and one that makes no sense is tried', async (t) => {
  const older = ['5.9.0', '4.99.0', '5.54.9', '0.0.1'];
  const others = ['5.55.0', '5.55.0-beta.1', '5.100.0', '10.0.0', 'next', ''];
  t.strictSame(
    [...older, ...others].filter((version) => isOlder(version, '5.55.0')),
    older,
  );
});

t.test('a peer that lacks an entry point or an export is named, and other failures pass', async (t) => {
  const load = (work) => importPeer('/metrics', ['prom-client'], work);
  const expected = {
    code: 'ERR_MISSING_PEER',
    message: /^\/metrics could not load prom-client \d+\.\d+\.\d+ \(.+\)\. Run: npm install prom-client@15$/,
  };
  await t.rejects(
    load(() => import('yaml/no-such-entry')),
    expected,
  );
  await t.rejects(
    load(() => import('data:text/javascript,import { absent } from "node:os"')),
    expected,
  );
  await t.rejects(
    load(() => Promise.reject(new RangeError('Its own fault.'))),
    { message: 'Its own fault.' },
  );
});
