// Runs the tests under V8's coverage, prints a table, and writes coverage/index.html and coverage/lcov.info.
// Arguments narrow the run, as for run.js.
import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Report } from 'c8';

// Not from support/index.js, which needs a build to load.
const ROOT = join(import.meta.dirname, '..');
const DIST = join(ROOT, 'dist');
const REPORTS = join(ROOT, 'coverage');
const RAW = join(REPORTS, 'raw');
const PRELOAD = join(import.meta.dirname, 'support/coverage-preload.cjs');
const COLLECT_EVERY_MS = 2000;

const requireFromC8 = createRequire(import.meta.resolve('c8'));
const { mergeProcessCovs } = requireFromC8('@bcoe/v8-coverage');
const { eachMapping, TraceMap } = requireFromC8('@jridgewell/trace-mapping');

/** From nothing, as the compiler would take the other kind of build's files for up to date. */
function rebuild(command) {
  rmSync(DIST, { recursive: true, force: true });
  execSync(command, { stdio: 'inherit' });
}

/** Scripts that a loader such as tsx has rewritten. Their offsets would mark the wrong lines as never run. */
const rewritten = new Set();

/** Only a script's first counts include the script as a whole, which tells how long it was. */
function isRewritten(pid, { url, scriptId, functions: [first] }) {
  const key = `${pid} ${scriptId} ${url}`;
  const { startOffset, endOffset } = first.ranges[0];
  if (startOffset === 0 && first.functionName === '') {
    const file = new URL(url);
    if (file.search || endOffset !== readFileSync(file, 'utf8').length) rewritten.add(key);
  }
  return rewritten.has(key);
}

/** Adds the files in RAW to `total` and deletes them. Each thread leaves about a megabyte, too much to keep. */
function collect(total) {
  const dist = `${pathToFileURL(DIST).href}/`;
  const scripts = readdirSync(RAW).flatMap((name) => {
    if (!name.endsWith('.json')) return [];
    const file = join(RAW, name);
    try {
      const { result } = JSON.parse(readFileSync(file, 'utf8'));
      rmSync(file);
      return result.filter(({ url }) => url.startsWith(dist)).map((script) => [name.split('-')[1], script]);
    } catch (error) {
      // It is still being written, or its writer was killed.
      if (error instanceof SyntaxError) return [];
      throw error;
    }
  });
  // The files are in no order, so all are looked at before any is judged.
  for (const each of scripts) isRewritten(...each);
  const parts = scripts.filter((each) => !isRewritten(...each)).map(([, script]) => ({ result: [script] }));
  return mergeProcessCovs([total, ...parts]);
}

async function runTests(filters, signal) {
  const NODE_OPTIONS = `--require ${JSON.stringify(PRELOAD)} ${process.env.NODE_OPTIONS ?? ''}`.trim();
  const tests = spawn(process.execPath, ['test/run.js', ...(filters.length > 0 ? filters : ['test/'])], {
    env: { ...process.env, NODE_OPTIONS, NODE_V8_COVERAGE: RAW, OVERTREE_UNMERGED: '1' },
    stdio: 'inherit',
    signal,
  });
  let total = { result: [] };
  const collecting = setInterval(() => (total = collect(total)), COLLECT_EVERY_MS);
  const [code] = await once(tests, 'exit').finally(() => clearInterval(collecting));
  return { passed: code === 0, total: collect(total) };
}

/** The lines of a source file that the compiler turns into code. */
function linesOfCode(source) {
  const map = join(DIST, relative(ROOT, source).replace(/\.ts$/, '.js.map'));
  const lines = new Set();
  eachMapping(new TraceMap(readFileSync(map, 'utf8')), ({ originalLine }) => lines.add(originalLine));
  return lines;
}

/** c8 counts every line, so comments, types and blank lines would pass for covered code. */
function keepOnlyCode(coverageMap) {
  coverageMap.filter((source) => {
    const lines = linesOfCode(source);
    const { statementMap, s: counts } = coverageMap.fileCoverageFor(source);
    for (const [id, { start }] of Object.entries(statementMap)) {
      if (lines.has(start.line)) continue;
      delete statementMap[id];
      delete counts[id];
    }
    return lines.size > 0;
  });
}

async function writeReports(total) {
  rmSync(RAW, { recursive: true });
  mkdirSync(RAW);
  writeFileSync(join(RAW, 'total.json'), JSON.stringify(total));
  const report = Report({
    all: true,
    include: ['dist/**/*.js'],
    // The dashboard's scripts run in a browser.
    exclude: ['**/assets/**'],
    extension: ['.js'],
    resolve: '',
    tempDirectory: RAW,
    reportsDirectory: REPORTS,
    reporter: ['text', 'html', 'lcovonly'],
  });
  // The report keeps this map, and prints from it.
  keepOnlyCode(await report.getCoverageMapFromAllCoverageFiles());
  await report.run();
}

process.chdir(ROOT);
// Left to their default, these signals would skip the last build.
const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interrupted.abort());

try {
  rmSync(REPORTS, { recursive: true, force: true });
  mkdirSync(RAW, { recursive: true });
  // Mapped back through the merged files, every line looks covered. Without comments, only code is mapped.
  rebuild('npx tsc --removeComments && node .ci/build.js --unmerged');
  const { passed, total } = await runTests(process.argv.slice(2), interrupted.signal);
  await writeReports(total);
  process.exitCode = passed ? 0 : 1;
} finally {
  rebuild('npm run -s build');
  rmSync(RAW, { recursive: true, force: true });
}
