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

/** `sample` is tried first, so that a peer which would spoil the value is not kept at it for minutes. */
const echo = (inputs, sample) => ({ task: 'echo', inputs, sample, check: same });
const buffer = (size) => echo(() => [noise(size)], noise(8));

/** The same function, run here, says what is right. */
const job = (task, inputs) => ({ task, inputs, check: (given, result) => same(work[task](given), result) });

const page = (name) => readFileSync(new URL(`../../${name}`, import.meta.url), 'utf8');
const csv = (rows) =>
  ['id,name,email,score,note', ...times(rows, (id) => `${Object.values(row(id)).slice(0, 4)},"a, b"`)].join(
    '\n',
  );

/** Each call takes the next of `inputs`. `check` is given results outside the timed part. */
export const LOADS = {
  tiny: {
    task: 'add',
    inputs: () => times(1024, (a) => ({ a, b: 1 })),
    check: ({ a, b }, sum) => sum === a + b,
  },
  row: echo(() => times(64, (id) => ({ ...datedRow(id), note: undefined }))),
  rows100: echo(() => [times(100, row)]),
  rows10k: echo(() => [times(10_000, row)]),
  dated: echo(() => [times(1000, datedRow)]),
  text: echo(() => [text(WORDS, 100_000)]),
  bytes16k: buffer(16 * 2 ** 10),
  bytes1m: buffer(2 ** 20),
  bytes16m: buffer(16 * 2 ** 20),
  doubles: echo(() => [times(100_000, seeded(1))]),
  cpu: job('crunch', (rounds) => [rounds]),

  markdown: job('render', () => {
    const pages = ['markdown-it', 'papaparse', 'piscina', 'pino', 'comlink', 'http-errors'];
    const readmes = pages.map((name) => page(`node_modules/${name}/README.md`));
    return [...readmes, ...readmes.flatMap((readme) => [readme.slice(0, 300), readme.slice(0, 2000)])];
  }),
  csv: job('parseCsv', () => [5, 20, 100, 10, 500, 50, 3000, 200].map(csv)),
  gzip: job('gzip', () =>
    [2, 16, 4, 128, 8, 32, 512, 64].map((kb) => Buffer.from(csv(20 * kb)).subarray(0, 1024 * kb)),
  ),

  upload: echo(() => [{ name: 'photo.jpg', tags: ['a', 'b'], body: noise(2 ** 20) }], { body: noise(8) }),
  deep: echo(() => [times(20, () => times(200, Number).reduce((next, id) => ({ id, next }), null))]),
  irregular: echo(() => times(16, (seed) => times(20, (index) => irregular(seeded(100 * seed + index), 4)))),
  japanese: echo(() => [text(JAPANESE, 100_000)]),
  japaneseRows: echo(() => [times(1000, (id) => ({ ...row(id), name: `${JAPANESE.slice(0, 10)}${id}` }))]),
  text4m: echo(() => [text(WORDS, 4_000_000)]),
  graph: echo(() => {
    const owners = times(10, row);
    return [
      new Map(
        times(1000, (id) => [`order-${id}`, { id: BigInt(id), owner: owners[id % 10], seen: new Set([id]) }]),
      ),
    ];
  }),
  v8: echo(() => [times(200, (id) => ({ id, pattern: new RegExp(`^item-${id}$`, 'i') }))]),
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
