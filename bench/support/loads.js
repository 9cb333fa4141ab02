import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { seeded } from '../chaos/plan.js';
import * as work from './work.js';

const times = (length, make) => Array.from({ length }, (_, index) => make(index));

const row = (id) => ({
  id,
  name: `Customer ${id}`,
  email: `customer${id}@example.com`,
  score: id * 1.37,
  tags: ['a', 'b'],
});
const datedRow = (id) => ({ ...row(id), createdAt: new Date(1.7e12 + 1000 * id) });
const sparseRow = (id) => ({ ...datedRow(id), note: undefined });

const WORDS =
  'the quick supervisor restarts a worker when its task runs past the timeout and nothing is lost';
const JAPANESE = '監督者は 時間切れの タスクを 止めて ワーカーを 再起動する';

/** As a service gets text: decoded from bytes, and so in one piece. */
const text = (words, bytes) =>
  Buffer.from(`${words} `.repeat(bytes / words.length + 1)).toString('utf8', 0, bytes);

function noise(size) {
  const random = seeded(size);
  return Buffer.from(Uint8Array.from({ length: size }, () => 256 * random()).buffer);
}

/** Objects with optional fields, ids for keys, and mixed arrays, so that few have the same keys. */
function irregular(random, depth) {
  const leaves = [() => Math.floor(1e6 * random()), random, () => WORDS.slice(0, 40 * random()), () => null];
  if (depth === 0) return leaves[Math.floor(random() * leaves.length)]();
  const kind = random();
  const member = () => irregular(random, Math.floor(random() * 3) === 0 ? 0 : depth - 1);
  if (kind < 0.25) return times(Math.floor(8 * random()), member);
  const ids = () => times(4, () => `id-${Math.floor(1e9 * random())}`);
  const keys = kind < 0.5 ? ids() : WORDS.split(' ').filter(() => random() < 0.3);
  return Object.fromEntries(keys.map((key) => [key, member()]));
}

/** A peer that gives a Buffer back as a Uint8Array has returned it whole. */
function same(given, result) {
  if (Buffer.isBuffer(given)) return result instanceof Uint8Array && given.equals(result);
  if (given?.body)
    return same(given.body, result.body) && same({ ...given, body: 0 }, { ...result, body: 0 });
  return isDeepStrictEqual(given, result);
}

const echo = (inputs, sample) => ({ task: 'echo', inputs, sample, check: same });
const rows = (count, make) => echo(() => [times(count, make)], times(2, make));
const prose = (words, bytes) => echo(() => [text(words, bytes)], text(words, 3000));
const buffer = (size) => echo(() => [noise(size)], noise(3000));

/** The same function, run here, says what is right. */
const job = (task, inputs, sample) => ({
  task,
  inputs,
  sample,
  check: (given, result) => same(work[task](given), result),
});

const page = (name) => readFileSync(new URL(`../../${name}`, import.meta.url), 'utf8');
const csv = (rows) =>
  ['id,name,email,score,note', ...times(rows, (id) => `${Object.values(row(id)).slice(0, 4)},"a, b"`)].join(
    '\n',
  );

const chain = (depth) => times(depth, Number).reduce((next, id) => ({ id, next }), null);
const upload = (size) => ({ name: 'photo.jpg', tags: ['a', 'b'], body: noise(size) });

function orders(count) {
  const owners = times(Math.ceil(count / 100), row);
  const order = (id) => ({ id: BigInt(id), owner: owners[id % owners.length], seen: new Set([id]) });
  return new Map(times(count, (id) => [`order-${id}`, order(id)]));
}

function readmes() {
  const whole = ['markdown-it', 'papaparse', 'piscina', 'pino', 'comlink', 'http-errors'].map((name) =>
    page(`node_modules/${name}/README.md`),
  );
  return [...whole, ...whole.flatMap((readme) => [readme.slice(0, 300), readme.slice(0, 2000)])];
}

/**
 * Each call takes the next of `inputs`, and `check` is given results outside the timed part. `sample` is a small input
 * of the same kind, which shows whether a pool spoils the value, and warms its code up.
 */
export const LOADS = {
  tiny: job('add', () => times(1024, (a) => ({ a, b: 1 })), { a: 1, b: 2 }),
  row: echo(() => times(64, sparseRow), sparseRow(1)),
  rows100: rows(100, row),
  rows10k: rows(10_000, row),
  dated: rows(1000, datedRow),
  text: prose(WORDS, 100_000),
  bytes16k: buffer(16 * 2 ** 10),
  bytes1m: buffer(2 ** 20),
  bytes16m: buffer(16 * 2 ** 20),
  doubles: echo(() => [times(100_000, seeded(1))], times(100, seeded(1))),
  cpu: job('crunch', (rounds) => [rounds], 1000),

  markdown: job('render', readmes, '# A title\n\nSome *text*, and a [link](/).'),
  csv: job('parseCsv', () => [5, 20, 100, 10, 500, 50, 3000, 200].map(csv), csv(2)),
  gzip: job(
    'gzip',
    () => [2, 16, 4, 128, 8, 32, 512, 64].map((kb) => Buffer.from(csv(20 * kb)).subarray(0, 1024 * kb)),
    Buffer.from(csv(2)),
  ),

  upload: echo(() => [upload(2 ** 20)], upload(3000)),
  deep: echo(() => [times(20, () => chain(200))], chain(5)),
  irregular: echo(
    () => times(16, (seed) => times(20, (index) => irregular(seeded(100 * seed + index), 4))),
    irregular(seeded(1), 2),
  ),
  japanese: prose(JAPANESE, 100_000),
  japaneseRows: rows(1000, (id) => ({ ...row(id), name: `${JAPANESE.slice(0, 10)}${id}` })),
  text4m: prose(WORDS, 4_000_000),
  graph: echo(() => [orders(1000)], orders(2)),
  v8: rows(200, (id) => ({ id, pattern: new RegExp(`^item-${id}$`, 'i') })),
};

/** How many rounds of `crunch` take this machine a millisecond. */
export function roundsPerMs() {
  const timings = Array.from({ length: 15 }, () => {
    const began = performance.now();
    work.crunch(2_000_000);
    return performance.now() - began;
  });
  return Math.round(2_000_000 / Math.min(...timings));
}
