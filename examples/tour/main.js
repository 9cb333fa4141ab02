// npm start [folder] [-- --monitor [--port N]]
// Sends a folder's files to be hashed and compressed, then shows four faults being contained.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createSupervisor } from 'overtree';
import { digest, endlessLoop, flaky, memoryHog, quitter } from './tasks.js';

const { values: flags, positionals } = parseArgs({
  options: { monitor: { type: 'boolean' }, port: { type: 'string', default: '0' } },
  allowPositionals: true,
});
// npm runs scripts in the project's root, and says in INIT_CWD where the command was typed.
const folder = positionals[0]
  ? resolve(process.env.INIT_CWD ?? '.', positionals[0])
  : join(import.meta.dirname, '../../node_modules');
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;
const plain = (text) => text.replace(/\p{Cc}/gu, '?');

/** Each file is read only when there is room for it, as a service would take an upload. */
function* filesIn(directory, problems) {
  const orNothing = (read) => {
    try {
      return read();
    } catch (error) {
      problems.push(error);
      return [];
    }
  };
  for (const entry of orNothing(() => readdirSync(directory, { withFileTypes: true }))) {
    const path = join(directory, entry.name);
    if (entry.isDirectory()) yield* filesIn(path, problems);
    else if (entry.isFile()) yield* orNothing(() => [{ path, bytes: readFileSync(path) }]);
  }
}

async function digestFolder(sup, { signal, print }) {
  const began = performance.now();
  const total = { inline: 0, thread: 0, bytes: 0, compressed: 0 };
  const problems = [];
  const progress = () =>
    `${total.inline + total.thread} files, ${megabytes(total.bytes)} → ${megabytes(total.compressed)}: ` +
    `${total.inline} in-process, ${total.thread} on threads`;
  const ticker = setInterval(
    () => process.stdout.isTTY && print === console.log && process.stdout.write(`\r  ${progress()}`),
    100,
  );

  print(`Hashing and compressing ${plain(folder)}`);
  for await (const { input, value, error, isolation } of sup.map(digest, filesIn(folder, problems), {
    ordered: false,
    concurrency: 16,
    signal,
  })) {
    if (error) problems.push(error);
    else
      Object.assign(total, {
        [isolation]: total[isolation] + 1,
        bytes: total.bytes + input.bytes.length,
        compressed: total.compressed + value.gzipped.length,
      });
  }
  clearInterval(ticker);
  print(
    `${process.stdout.isTTY ? '\r' : ''}  ${progress()}, in ${((performance.now() - began) / 1000).toFixed(1)} s`,
  );
  if (problems.length > 0)
    print(`  ${problems.length} were left out. The first: ${plain(problems[0].message)}`);
}

async function misbehave(sup, { signal, print }) {
  print('\nFour tasks that misbehave');
  for (const task of [endlessLoop, quitter, memoryHog, flaky]) {
    const { status, isolation, value, error } = await sup.spawn(task, undefined, { signal }).outcome;
    print(`\n  ${task.name} (${isolation}): ${status}`);
    print((value ?? error.message).replace(/^/gm, '    '));
  }
}

async function showHealth(sup) {
  // Each pool replaces what it lost as soon as there is work for it.
  const self = { bytes: readFileSync(import.meta.filename) };
  await Promise.all(['thread', 'process'].map((isolation) => sup.run(digest, self, { isolation })));
  const { status, tasks, pools } = sup.health();
  console.log(
    `\nHealth: ${status}. ${tasks.ok} ok, ${tasks.timeout} timed out, ${tasks.crashed} crashed, ${tasks.retried} retries`,
  );
  for (const { name, restarts, workers } of pools) {
    console.log(`  pool ${name}: ${restarts} replaced`);
    for (const { id, state, completed, memoryMb } of workers) {
      console.log(
        `    ${id.padEnd(11)} ${state.padEnd(9)} ${String(completed).padStart(6)} done ${String(memoryMb).padStart(7)} MB`,
      );
    }
  }
}

async function keepRunning(sup) {
  const { serveMonitor } = await import('overtree/monitor');
  const token = randomUUID();
  const monitor = await serveMonitor(sup, { port: Number(flags.port), token, diagnostics: true });
  console.log(`\nDashboard: ${monitor.url}/#token=${token}  (Ctrl-C to stop)`);
  const quit = new AbortController();
  void Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]).then(() => quit.abort());
  const quietly = { signal: quit.signal, print() {} };
  while (!quit.signal.aborted) {
    await Promise.all([digestFolder(sup, quietly), misbehave(sup, quietly)]);
    await sleep(2000, undefined, quietly).catch(() => {});
  }
  await monitor.close();
}

if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
  console.error(`${plain(folder)} is not a folder.`);
  process.exit(1);
}

const sup = await createSupervisor({ name: 'tour', logger: false, pools: { process: { memoryMb: 200 } } });
await digestFolder(sup, { print: console.log });
await misbehave(sup, { print: console.log });
await showHealth(sup);
if (flags.monitor) await keepRunning(sup);
await sup.stop();
