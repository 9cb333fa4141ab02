import { relative } from 'node:path';

/** One line for each tap file, its whole output if it failed, and TAP's closing counts of top-level tests. */
export default async function* report(events) {
  const output = new Map();
  const counts = { tests: 0, pass: 0, fail: 0, skipped: 0 };
  for await (const { type, data } of events) {
    const file = data.file && relative('.', data.file);
    if (type === 'test:stdout' || type === 'test:stderr')
      output.set(file, (output.get(file) ?? '') + data.message);
    if (type !== 'test:pass' && type !== 'test:fail') continue;

    const text = output.get(file) ?? '';
    const points = text.match(/^(not )?ok \d+ .*$/gm) ?? [];
    const skips = text.match(/^ *ok \d+ .*# SKIP.*$/gm) ?? [];
    const failures = points.filter((point) => point.startsWith('not')).length;
    const skipped = points.filter((point) => skips.includes(point)).length;
    const failed = type === 'test:fail' ? Math.max(1, failures) : 0;
    counts.pass += points.length - failures - skipped;
    counts.fail += failed;
    counts.skipped += skipped;
    yield `${failed ? 'not ok' : 'ok'} - ${file} (${points.length} tests, ${(data.details.duration_ms / 1000).toFixed(1)} s)\n`;
    if (failed) yield text.replace(/^ *ok \d+ .*\n/gm, '').replace(/^/gm, '    ') + '\n';
    else for (const skip of skips) yield `    ${skip.trim()}\n`;
  }
  counts.tests = counts.pass + counts.fail + counts.skipped;
  for (const [name, count] of Object.entries(counts)) yield `# ${name} ${count}\n`;
}
