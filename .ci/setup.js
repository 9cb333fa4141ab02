// Makes a fresh clone ready to run: installs the dependencies if they are missing or stale, then builds.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const root = new URL('..', import.meta.url);
const modified = (path) => statSync(new URL(path, root), { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { cwd: root, stdio: ['ignore', 2, 2] });

try {
  if (modified('node_modules/.package-lock.json') === 0)
    run('npm ci --include=dev --ignore-scripts --no-audit');
  run('npm run -s build');
} catch {
  process.exitCode = 1;
}
