// Installs overtree as a user would, from `npm pack` and from a git URL, with none of its optional peers.
// From git, npm builds it by the "dependencies" script. A "prepare" script would do, but npm warns of it in a tarball.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const MOST_MB = 3.5;

const root = join(import.meta.dirname, '..');
const scratch = mkdtempSync(join(tmpdir(), 'overtree-package-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();
const show = (command, ...args) => execFileSync(command, args, { cwd: root, stdio: 'inherit' });

const calls = `for (const isolation of ['thread', 'process']) console.log(await sup.run(double, 21, { isolation }));`;
const FILES = {
  'package.json': '{ "private": true, "type": "module" }',
  'tasks.js': `import { defineTask } from 'overtree';
    export const double = defineTask({ name: 'double', module: import.meta.url, run: (n) => 2 * n });`,
  'main.js': `import { createSupervisor } from 'overtree';
    import { double } from './tasks.js';
    const sup = await createSupervisor();
    ${calls}`,
  'tasks.cjs': `exports.double = require('overtree').defineTask({ name: 'double', module: __filename, run: (n) => 2 * n });`,
  'main.cjs': `const { double } = require('./tasks.cjs');
    for (const subpath of ['monitor', 'agents', 'workflow', 'cluster', 'a2a', 'journal']) require('overtree/' + subpath);
    require('overtree').createSupervisor().then(async (sup) => { ${calls} });`,
  'flow.yaml': 'name: flow\nsteps: []\n',
};

function tryOut(name, source) {
  const dir = join(scratch, name);
  mkdirSync(dir);
  for (const [file, text] of Object.entries(FILES)) writeFileSync(join(dir, file), text);
  const installed = spawnSync('npm', ['install', '--no-audit', '--no-fund', source], {
    cwd: dir,
    encoding: 'utf8',
  });
  assert.equal(installed.status, 0, installed.stderr);
  assert.doesNotMatch(installed.stderr, /install.scripts/);
  for (const main of ['main.js', 'main.cjs']) assert.equal(run(dir, process.execPath, main), '42\n42');
  for (const file of ['alerts.yml', 'grafana-dashboard.json'])
    assert.ok(
      existsSync(join(dir, 'node_modules/overtree/examples/monitoring', file)),
      `${file} is missing.`,
    );

  const cli = join(dir, 'node_modules/.bin/overtree');
  assert.match(run(dir, cli, '--version'), /^\d+\.\d+\.\d+$/);
  assert.match(
    spawnSync(cli, ['check', 'flow.yaml'], { cwd: dir, encoding: 'utf8' }).stderr,
    /npm install .*yaml/,
  );
  console.log(`Installed from ${name}: it runs on a thread and in a process, by import and by require.`);
}

const tarball = join(
  scratch,
  run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).split('\n').at(-1),
);
show('npx', 'publint', '--strict', tarball);
show('npx', 'attw', tarball, '--exclude-entrypoints', 'workflow/schema.json');
const mb =
  JSON.parse(run(root, 'npm', 'pack', '--dry-run', '--json', '--ignore-scripts'))[0].unpackedSize / 1e6;
assert.ok(mb < MOST_MB, `The package has grown to ${mb} MB.`);
tryOut('tarball', tarball);
tryOut('git', `git+${pathToFileURL(root).href}#${run(root, 'git', 'rev-parse', 'HEAD')}`);
