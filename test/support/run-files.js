// Runs each tap file as a plain program: tap's own runner adds over a second to every thread and process.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { node, ROOT } from './index.js';

const AT_ONCE = 2;
const LIMIT_S = 900;

/** Counts of top-level tests. */
const counts = { tests: 0, pass: 0, fail: 0, skipped: 0 };

async function runFile(file) {
  const began = performance.now();
  const env = { TAP_TIMEOUT: '300', ...process.env };
  const { code, stdout, stderr } = await node([file], {
    env,
    timeout: LIMIT_S * 1000,
    killSignal: 'SIGKILL',
    maxBuffer: 2 ** 28,
  });
  const points = stdout.match(/^(not )?ok \d+ .*$/gm) ?? [];
  const skips = stdout.match(/^ *ok \d+ .*# SKIP.*$/gm) ?? [];
  const failures = points.filter((point) => point.startsWith('not')).length;
  const skipped = points.filter((point) => skips.includes(point)).length;
  const failed =
    code !== 0 || failures > 0 || points.length === 0 || (skips.length > 0 && env.OVERTREE_NO_SKIP);
  counts.pass += points.length - failures - skipped;
  counts.fail += failed ? Math.max(1, failures) : 0;
  counts.skipped += skipped;

  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  console.log(`${failed ? 'not ok' : 'ok'} - ${file} (${points.length} tests, ${seconds} s)`);
  for (const skip of skips) console.log(`    ${skip.trim()}`);
  if (!failed) return;
  const unpassed = stdout.replace(/^ *(ok \d+ .*|# Subtest: .*|1\.\.\d+|)\n/gm, '');
  console.log(`${unpassed}${stderr}exit: ${code}`.replace(/^/gm, '    '));
}

/**
 * Runs the files under test/ that are `wanted`. The program's arguments narrow them to the paths that contain one.
 * One that begins with `!` leaves those paths out.
 */
export async function runFiles(wanted) {
  const given = process.argv.slice(2);
  const filters = given.filter((filter) => !filter.startsWith('!'));
  const barred = given.flatMap((filter) => (filter.startsWith('!') ? filter.slice(1) : []));
  const files = readdirSync(join(ROOT, 'test'), { recursive: true })
    .map((file) => join('test', file))
    .filter(
      (file) => wanted(file) && (filters.length === 0 || filters.some((filter) => file.includes(filter))),
    )
    .filter((file) => !barred.some((part) => file.includes(part)))
    .sort();
  if (files.length === 0) throw new Error(`No test file matches ${filters.join(', ')}.`);

  const waiting = files.values();
  await Promise.all(
    Array.from({ length: AT_ONCE }, async () => {
      for (const file of waiting) await runFile(file);
    }),
  );
  counts.tests = counts.pass + counts.fail + counts.skipped;
  for (const [name, count] of Object.entries(counts)) console.log(`# ${name} ${count}`);
  process.exitCode = counts.fail > 0 ? 1 : 0;
}
