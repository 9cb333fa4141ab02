// npm run chaos [-- --tasks N --seed N --faults SHARE --rounds N --minutes N]
// The seed fixes what every call does, and after how many calls each fault comes. The timing, and whom a signal hits,
// are up to the machine. This is the driver: it runs host.js with few descriptors, and owns the pipes of its output.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readOptions } from './options.js';
import { report } from './report.js';

const DESCRIPTORS = 512;
const PROGRESS_MS = 15_000;

const options = readOptions();
const { tasks, seed, minutes } = options;
const count = (n) => n.toLocaleString('en');
console.error(`Seed ${seed}: ${count(tasks)} calls, within ${minutes} minutes`);

const dir = mkdtempSync(join(tmpdir(), 'overtree-chaos-'));
const command = [
  process.execPath,
  '--expose-gc',
  join(import.meta.dirname, 'host.js'),
  JSON.stringify({ ...options, ledger: join(dir, 'ledger') }),
];
const host = spawn('sh', ['-c', `ulimit -n ${DESCRIPTORS} && exec "$@"`, 'sh', ...command], {
  stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
});
const pipes = [host.stdout.resume(), host.stderr];
const frozen = [];
let [lastOutput, progress, fatal, findings] = [Buffer.alloc(0)];
host.stderr.on('data', (chunk) => (lastOutput = chunk));

/** A frozen worker cannot notice that its host has died. The ledger's path shows that a pid is still this run's. */
function killIfOurs(pid) {
  try {
    if (readFileSync(`/proc/${pid}/environ`, 'utf8').includes(dir)) process.kill(pid, 'SIGKILL');
  } catch {
    // It is gone.
  }
}

process.on('exit', () => {
  host.kill('SIGKILL');
  frozen.forEach(killIfOurs);
  rmSync(dir, { recursive: true });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const answer = () => host.send('done', () => {});
const HANDLERS = {
  async block(ms) {
    for (const pipe of pipes) pipe.pause();
    await sleep(ms);
    for (const pipe of pipes) pipe.resume();
    answer();
  },
  close: () => Promise.all(pipes.map((pipe) => once(pipe.destroy(), 'close'))).then(answer),
  frozen: (pid) => frozen.push(pid),
  example: (text) => console.log(`Misblamed: ${text}`),
  warning: (stack) => console.log(`Node warned: ${stack}`),
  progress: (latest) => (progress = latest),
  fatal: (stack) => (fatal = stack),
  findings: (all) => (findings = all),
};
host.on('message', (message) => Object.entries(message).forEach(([kind, value]) => HANDLERS[kind](value)));

function describeProgress() {
  const { planned = 0, misblamed = 0, rssMb = 0 } = progress ?? {};
  return `${process.uptime().toFixed(0)} s: ${count(planned)} calls, ${misblamed} misblamed, peak RSS ${rssMb.toFixed(0)} MB`;
}
setInterval(() => console.error(describeProgress()), PROGRESS_MS);
setTimeout(() => {
  fatal = `The run took more than ${minutes} minutes. Raise --minutes if it needs more time.`;
  host.kill('SIGKILL');
}, minutes * 60_000);

const [[code, signal]] = await Promise.all([once(host, 'exit'), once(host, 'disconnect')]);
if (findings) process.exit(report(findings) ? 0 : 1);
console.log(`The host ended with ${signal ?? `code ${code}`}, at ${describeProgress()}`);
console.log(fatal ?? lastOutput.toString().slice(-2000));
process.exit(1);
