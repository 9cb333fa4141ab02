// The work that every pool is given. It imports nothing until it is needed, so that no pool's start-up pays for another's.

export const add = ({ a, b }) => a + b;

export const echo = (value) => value;

/** A fixed amount of arithmetic, not a fixed time, so that a busy host cannot hide behind it. */
export function crunch(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (Math.imul(x, 1103515245) + 12345) ^ (x >>> 7);
  return x;
}

export const crunchUpload = ({ rounds, body }) => crunch(rounds) + body.length;

const libraries = {};
const library = (name) =>
  (libraries[name] ??= process.getBuiltinModule('node:module').createRequire(import.meta.url)(name));

let markdown;
export const render = (text) => (markdown ??= library('markdown-it')()).render(text);

export const parseCsv = (text) =>
  library('papaparse').parse(text, { header: true, dynamicTyping: true }).data;

export const gzip = (bytes) => library('node:zlib').gzipSync(bytes, { level: 1 });

export const exit = () => process.exit(1);

export function spin() {
  for (;;);
}

export function growMap() {
  for (const kept = new Map(); ;) kept.set(kept.size, { text: String(kept.size).repeat(20) });
}

/** It gives up at 1 GB, so that a pool with no limit does not take the machine down. */
export function hoardBuffers() {
  const kept = [];
  while (kept.length < 1024) kept.push(Buffer.alloc(2 ** 20, 1));
  return kept.length;
}

export function blockNatively() {
  process.getBuiltinModule('node:crypto').pbkdf2Sync('a', 'b', 60_000_000, 64, 'sha512');
}

export const abort = () => process.kill(process.pid, 'SIGSEGV');

export function leaveTimer() {
  setTimeout(() => JSON.parse('{'), 100);
}

export const nap = (ms) => new Promise((resolve) => setTimeout(resolve, ms, ms));
