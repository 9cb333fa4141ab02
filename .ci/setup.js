// Makes a fresh clone ready to run: installs the dependencies if they are missing or stale, then builds.
// With --sqlite it also makes sure of a SQLite driver, which on Node 20 may mean a few minutes of compiling.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { isBuiltin } from 'node:module';

const root = new URL('..', import.meta.url);
const modified = (path) => statSync(new URL(path, root), { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { cwd: root, stdio: ['ignore', 2, 2] });

try {
  if (modified('node_modules/.package-lock.json') === 0)
    run('npm ci --include=dev --ignore-scripts --no-audit');
  // Node 20 has no SQLite of its own, and package.json keeps an install from compiling one, as one from git has no use for it.
  const hasSqlite =
    isBuiltin('node:sqlite') || modified('node_modules/better-sqlite3/build/Release/better_sqlite3.node') > 0;
  if (!hasSqlite && process.argv.includes('--sqlite'))
    run('npm run install --prefix node_modules/better-sqlite3');
  run('npm run -s build');
} catch {
  process.exitCode = 1;
}
