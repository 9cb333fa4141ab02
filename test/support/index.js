import { execFile, spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSupervisor } from 'overtree';

export const ROOT = join(import.meta.dirname, '../..');
export const PLACES = ['inline', 'thread', 'process'];
export const WORKERS = ['thread', 'process'];

/** A quiet supervisor that stops with the test. A pause for garbage collection adds no event to its tasks. */
export async function start(t, options = {}) {
  const sup = await createSupervisor({ logger: false, classify: { blockMs: Infinity }, ...options });
  t.teardown(() => sup.stop({ timeout: '2s' }));
  return sup;
}

/** Options for a supervisor whose default place is one worker of this kind. */
export function on(isolation, pool = {}) {
  return {
    defaults: { isolation },
    pools: isolation === 'inline' ? {} : { [isolation]: { size: 1, ...pool } },
  };
}

/** The next event of `type` that passes `test`. */
export function next(sup, type, test = () => true) {
  return new Promise((resolve) => {
    const off = sup.on(type, (event) => {
      if (!test(event)) return;
      off();
      resolve(event);
    });
  });
}

/** The first event on a handle that has this type, or is a `task.event` with this name. */
export async function seen(handle, what) {
  for await (const event of handle.events()) if (event.type === what || event.name === what) return event;
  throw new Error(`The call ended without "${what}".`, { cause: (await handle.outcome).error });
}

/** Polls for a state that no event announces. The limit only turns a hang into a failure. */
export async function until(condition) {
  for (const began = Date.now(); Date.now() - began < 60_000; await sleep(10)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`Never came true: ${condition}`);
}

/** What a promise rejects with. */
export function failure(promise) {
  return promise.then(
    (value) => Promise.reject(new Error('Expected a rejection.', { cause: value })),
    (error) => error,
  );
}

/** A logger that keeps its lines. */
export function memoryLogger() {
  const lines = [];
  const levels = ['trace', 'debug', 'info', 'warn', 'error', 'fatal'];
  const methods = levels.map((level) => [
    level,
    (fields, message) => lines.push({ level, message, ...fields }),
  ]);
  return { lines, ...Object.fromEntries(methods) };
}

export function tempDir(t) {
  const dir = mkdtempSync(join(tmpdir(), 'overtree-'));
  t.teardown(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  return dir;
}

/** A zombie that nobody has reaped counts as gone. */
export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** Runs Node to its end. It never rejects. */
export function node(args, options = {}) {
  return new Promise((resolve) => {
    execFile(process.execPath, args, { cwd: ROOT, timeout: 120_000, ...options }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

/** Starts Node, to be killed with the test. `printed(pattern)` waits for a match in its standard output. */
export function startNode(t, args, { execPath = process.execPath, ...options } = {}) {
  const child = spawn(execPath, args, { cwd: ROOT, ...options });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  let over = false;
  const closed = new Promise((resolve) =>
    child.on('close', (code, signal) => resolve({ code: code ?? signal, ...output })),
  );
  closed.then(() => (over = true));
  t.teardown(() => void child.kill('SIGKILL'));
  const printed = (pattern) =>
    until(() => {
      const match = pattern.exec(output.stdout);
      if (!match && over)
        throw new Error(`It ended without printing ${pattern}.\n${output.stdout}${output.stderr}`);
      return match;
    });
  return { child, output, closed, printed };
}

/**
 * Finds an outside program by any of its names. `skip` is for tap: the reason if it is missing. With
 * OVERTREE_NO_SKIP set, as it is in CI, a missing program is an error.
 */
export function program(...names) {
  const candidates = names.flatMap((name) => process.env.PATH.split(delimiter).map((dir) => join(dir, name)));
  const path = candidates.find((candidate) => existsSync(candidate));
  if (!path && process.env.OVERTREE_NO_SKIP)
    throw new Error(`${names[0]} is not installed, and no test may be skipped.`);
  return { path, skip: path ? false : `${names[0]} is not installed` };
}
