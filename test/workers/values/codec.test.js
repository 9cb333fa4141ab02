// The corners of the codec that a fuzzer does not reach.
import { runInNewContext } from 'node:vm';
import { hasNoFields } from '#dist/workers/values/kinds.js';
import { LENIENTLY, pack, unpack } from '#dist/workers/values/values.js';
import t from 'tap';
import { node } from '../../support/index.js';

const copy = (value, crossing) => unpack(pack(value, crossing));

/** Runs `body` in a fresh Node, with `copy`, and gives what it returns. */
async function elsewhere(flags, body) {
  const source = `import { pack, unpack } from './dist/workers/values/values.js';
    console.log(JSON.stringify(await (${body})((value) => unpack(pack(value)))));`;
  const { stdout, stderr } = await node([...flags, '--input-type=module', '-e', source]);
  return stdout ? JSON.parse(stdout) : stderr;
}

t.test('the quick look at a long array works on this Node, and sees a field', async (t) => {
  t.strictSame([Array(200).fill(1), Object.assign(Array(200).fill(1), { count: 1 })].map(hasNoFields), [
    true,
    false,
  ]);
});

t.test('a getter is read once, and may itself pack a value of the same shape', async (t) => {
  let reads = 0;
  const row = (id) => ({
    id,
    get inner() {
      return (reads++, copy({ id: -id, inner: 'nested' }));
    },
  });
  const ids = Array.from({ length: 300 }, (_, id) => id + 1);
  t.strictSame(
    copy(ids.map(row)),
    ids.map((id) => ({ id, inner: { id: -id, inner: 'nested' } })),
  );
  t.equal(reads, 300);
});

t.test('what is left out of a lenient value disturbs neither shapes nor repeated references', async (t) => {
  const [refused, shared] = [Promise.resolve(), { n: 1 }];
  const rows = Array.from({ length: 300 }, (_, id) => ({
    id,
    odd: id % 2 ? refused : shared,
    list: [() => {}, id],
  }));
  const copied = copy(rows, LENIENTLY);
  t.strictSame(
    copied,
    rows.map(({ id }) => ({ id, ...(id % 2 === 0 && { odd: shared }), list: Object.assign([], { 1: id }) })),
  );
  t.equal(copied[0].odd, copied[298].odd);
  t.strictSame(
    copy(
      new Map([
        [1, refused],
        [2, new Set([refused, 3])],
      ]),
      LENIENTLY,
    ),
    new Map([[2, new Set([3])]]),
  );
});

t.test("another realm's objects cross as what they are", async (t) => {
  const source = `({ map: new Map([[1, new Set([2])]]), date: new Date(3), bytes: Uint8Array.of(4), pattern: /5/g,
    list: [6], error: Object.assign(new Error('seven'), { code: 7 }) })`;
  const { error, ...rest } = copy(runInNewContext(source));
  t.strictSame(rest, {
    map: new Map([[1, new Set([2])]]),
    date: new Date(3),
    bytes: Uint8Array.of(4),
    pattern: /5/g,
    list: [6],
  });
  t.strictSame([error instanceof Error, error.message, error.code], [true, 'seven', 7]);
});

t.test(
  'rows cross where code cannot be generated, and where prototypes are frozen or have setters',
  async (t) => {
    const rows = (copy) => {
      const last = copy(
        Array.from({ length: 500 }, (_, id) => ({ id, toString: id, error: new Error('kept') })),
      ).at(-1);
      return { ...last, error: last.error.message };
    };
    for (const flag of ['--disallow-code-generation-from-strings', '--frozen-intrinsics'])
      t.strictSame(await elsewhere([flag], rows), { id: 499, toString: 499, error: 'kept' }, flag);

    const trapped = (copy) => {
      let sprung = 0;
      Object.defineProperty(Object.prototype, 'trap', {
        set() {
          sprung++;
        },
      });
      return [copy(Array.from({ length: 500 }, () => ({ trap: 1 }))).every(({ trap }) => trap === 1), sprung];
    };
    t.strictSame(await elsewhere([], trapped), [true, 0]);
  },
);

t.test('neither a string that is kept nor keys that never recur hold on to much memory', async (t) => {
  const retained = async (copy) => {
    const heapMb = () => (globalThis.gc(), process.memoryUsage().heapUsed / 2 ** 20);
    const rows = Array.from({ length: 10_000 }, (_, id) => ({
      email: `someone-${id}@example.com`.padEnd(100),
    }));
    const before = heapMb();
    const kept = Array.from({ length: 50 }, () => copy(rows)[5000].email);
    for (let id = 0; id < 20_000; id++)
      copy(Array.from({ length: 12 }, () => ({ [`key ${id}`.padEnd(100)]: 1 })));
    return [heapMb() - before, kept.length, rows.length];
  };
  const [grownMb] = await elsewhere(['--expose-gc'], retained);
  t.ok(grownMb < 4, `the heap grew by ${grownMb} MB`);
});

t.test("an error's getters are read, but not those of the errors that they make", async (t) => {
  class Fertile extends Error {
    get left() {
      return new Fertile('left');
    }
    get right() {
      return new Fertile('right');
    }
  }
  const { left, right } = copy(new Fertile());
  t.strictSame([left.message, right.message, 'left' in left], ['left', 'right', false]);
});

t.test('a Map or a Set with an iterator of its own crosses as its entries', async (t) => {
  const odd = (Base) =>
    class extends Base {
      *[Symbol.iterator]() {
        yield 'odd';
      }
    };
  t.strictSame(copy([new (odd(Map))([['k', 'v']]), new (odd(Set))([1])]), [
    new Map([['k', 'v']]),
    new Set([1]),
  ]);
});
