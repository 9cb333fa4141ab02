import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpus } from 'node:os';
import { text } from 'node:stream/consumers';

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(share * values.length))];
}

export const median = (values) => percentile(values, 0.5);

export function machine() {
  return `Node ${process.versions.node}, ${process.platform}, ${cpus().length} × ${cpus()[0].model}`;
}

export function printTable(header, rows) {
  const all = [header, ...rows].map((row) => row.map(String));
  const widths = header.map((_, column) => Math.max(...all.map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  console.log(
    [line(all[0]), line(widths.map((width) => '-'.repeat(width))), ...all.slice(1).map(line), ''].join('\n'),
  );
}

/**
 * Runs a program in a fresh process, and gives the JSON that it prints. If it is still running after `timeout` ms, it is
 * killed and gives undefined. With `stderr: 'ignore'`, its standard error is the null device.
 */
export async function inFreshProcess(file, args, flags = [], { stderr = 'inherit', timeout } = {}) {
  const child = spawn(process.execPath, [...flags, file, ...args.map(String)], {
    stdio: ['ignore', 'pipe', stderr],
    timeout,
    killSignal: 'SIGKILL',
  });
  const [printed, [code, signal]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  if (child.killed) return undefined;
  if (code !== 0) throw new Error(`"node ${file} ${args.join(' ')}" ended with ${signal ?? code}.`);
  return JSON.parse(printed);
}

/** A process that answers each message with one of its own. */
export async function startContestant(file, args) {
  const child = fork(file, args);
  const died = once(child, 'exit');
  const answer = () =>
    Promise.race([
      once(child, 'message').then(([message]) => message),
      died.then(() => Promise.reject(new Error(`${args} died.`))),
    ]);
  await answer();
  return { ask: (message) => (child.send(message), answer()), close: () => (child.send('close'), died) };
}
