// Runs the tap files under Node's own runner: tap's adds over a second to every thread and process.
// Arguments narrow the run to the paths that contain one of them.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';

const filters = process.argv.slice(2);
const files = readdirSync(import.meta.dirname, { recursive: true })
  .filter((file) => file.endsWith('.test.js'))
  .map((file) => join('test', file))
  .filter((file) => filters.length === 0 || filters.some((filter) => file.includes(filter)))
  .sort();

if (files.length === 0) throw new Error(`No test file matches ${filters.join(', ')}.`);
const { status } = spawnSync(
  process.execPath,
  ['--test', '--test-concurrency=2', '--test-reporter=./test/support/reporter.js', ...files],
  {
    cwd: join(import.meta.dirname, '..'),
    env: { TAP_TIMEOUT: '300', ...process.env },
    stdio: 'inherit',
  },
);
process.exitCode = status ?? 1;
