// What crosses between a caller and a task.
import { isDeepStrictEqual } from 'node:util';
import { SupervisorError, transfer } from 'overtree';
import t from 'tap';
import { code, double, echo, script, where } from '../../fixtures/tasks.js';
import { failure, memoryLogger, on, PLACES, start, WORKERS } from '../../support/index.js';

for (const place of PLACES) {
  t.test(`${place}: values arrive equal`, async (t) => {
    const sup = await start(t, on(place));
    const values = [
      undefined,
      null,
      -0,
      NaN,
      2n ** 70n,
      'é\ud800',
      new Date(5),
      /a/gi,
      { a: undefined },
      new Array(2),
      new Set([1]),
    ];
    values.push(
      new Map([[{ k: 1 }, Buffer.from('x')]]),
      new Float64Array([1.5]),
      'long '.repeat(100_000),
      Buffer.alloc(1_000_000, 7),
    );
    for (const value of values)
      t.ok(isDeepStrictEqual(await sup.run(echo, value), value), String(value).slice(0, 20));

    const shared = { list: [] };
    shared.list.push(shared);
    const [first, second] = await sup.run(echo, [shared, shared]);
    t.ok(first === second && first.list[0] === first, 'cycles and repeated references');
  });

  t.test(`${place}: an error keeps its name, message, stack, cause and fields`, async (t) => {
    const sup = await start(t, on(place));
    const thrower = () => {
      class QuotaError extends RangeError {
        name = 'QuotaError';
      }
      const error = new QuotaError('over quota', {
        cause: Object.assign(new TypeError('inner'), { errno: 5 }),
      });
      throw Object.assign(error, { code: 'E_QUOTA', self: error, retry() {}, detail: { used: 3n } });
    };
    const error = await failure(sup.run(script, code(thrower)));
    t.ok(error instanceof RangeError && error.cause instanceof TypeError && error.self === error);
    t.strictSame(
      [error.name, error.message, error.code, error.detail, error.cause.errno],
      ['QuotaError', 'over quota', 'E_QUOTA', { used: 3n }, 5],
    );
    t.match(error.stack, /over quota\n\s+at /);

    const many = await failure(
      sup.run(
        script,
        code(() => Promise.any([Promise.reject(Object.assign(new Error('one'), { code: 1 }))])),
      ),
    );
    t.ok(many instanceof AggregateError);
    t.match(many.errors, [{ message: 'one', code: 1 }]);
    t.match(
      await failure(
        sup.run(
          script,
          code(() => AbortSignal.abort().throwIfAborted()),
        ),
      ),
      { name: 'AbortError', code: 20 },
    );
  });

  t.test(`${place}: whatever is thrown is a failure`, async (t) => {
    const sup = await start(t, on(place));
    for (const thrown of [null, undefined, 0, 'words', { status: 404 }]) {
      const { status, error } = await sup.spawn(
        script,
        code((_, __, value) => Promise.reject(value), thrown),
      ).outcome;
      t.strictSame([status, error instanceof Error, error.cause], ['error', true, thrown]);
    }
  });
}

for (const place of WORKERS) {
  t.test(
    `${place}: what cannot be cloned is named by its path, is not retried, and the worker lives`,
    async (t) => {
      const sup = await start(t, on(place));
      const before = await sup.run(where);
      const result = await sup.spawn(
        script,
        code(() => ({ rows: [1, { next() {} }] })),
        { retry: { attempts: 3 } },
      ).outcome;
      t.match(result, {
        status: 'error',
        attempts: 1,
        error: { code: 'ERR_NOT_CLONEABLE', path: 'result.rows[1].next' },
      });
      t.ok(result.error instanceof SupervisorError);
      await t.rejects(sup.run(echo, { 'a b': new Map([['k', Promise.resolve()]]) }), {
        code: 'ERR_NOT_CLONEABLE',
        path: 'input["a b"].get("k")',
      });
      t.strictSame(await sup.run(where), before);
    },
  );

  t.test(`${place}: the input is what it was when it was submitted, and no two tasks share it`, async (t) => {
    const sup = await start(t, on(place));
    const input = code((_, __, box) => ++box.n, { n: 0, big: 1n });
    const results = [sup.run(script, input), sup.run(script, input)];
    input.input.n = 100;
    t.strictSame(await Promise.all(results), [1, 1]);
  });
}

t.test('transfer moves to and from a thread, and copies to a process and for a retry', async (t) => {
  const sup = await start(t);
  const cases = [
    [{ isolation: 'thread' }, 0],
    [{ isolation: 'thread', retry: { attempts: 2 } }, 3],
    [{ isolation: 'process' }, 3],
  ];
  for (const [options, left] of cases) {
    const bytes = new Uint8Array([1, 2, 3]);
    t.strictSame(await sup.run(double, transfer(bytes, [bytes.buffer]), options), new Uint8Array([2, 4, 6]));
    t.equal(bytes.length, left);
  }
});

t.test(
  'a small Buffer brings none of its pool along, and transferring it leaves the pool whole',
  async (t) => {
    const sup = await start(t, on('thread'));
    const [neighbour, small] = [Buffer.from('secret'), Buffer.from('abc')];
    t.equal(
      await sup.run(
        script,
        code((_, __, bytes) => bytes.buffer.byteLength, small),
      ),
      3,
    );
    t.strictSame(await sup.run(echo, transfer(small, [small.buffer])), Buffer.from('abc'));
    t.equal(String(neighbour), 'secret');
  },
);

t.test('ports and shared memory cross to threads only', async (t) => {
  const sup = await start(t);
  const { port1, port2 } = new MessageChannel();
  const heard = new Promise((resolve) => port1.once('message', resolve));
  await sup.run(
    script,
    transfer(
      code((_, __, port) => port.postMessage('hello'), port2),
      [port2],
    ),
    { isolation: 'thread' },
  );
  t.equal(await heard, 'hello');
  port1.close();
  const cells = new Int32Array(new SharedArrayBuffer(4));
  await sup.run(
    script,
    code((_, __, cells) => (cells[0] = 7), cells),
    { isolation: 'thread' },
  );
  t.equal(cells[0], 7);
  await t.rejects(sup.run(echo, cells, { isolation: 'process' }), {
    code: 'ERR_NOT_CLONEABLE',
    message: /only threads can share/,
  });
});

t.test('an in-process task shares references with its caller', async (t) => {
  const value = { method() {} };
  t.equal(await (await start(t)).run(echo, value), value);
});

t.test(
  'a value that is nested too deeply to be read back is refused by its sender, in both directions',
  async (t) => {
    const nest = (_, __, depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));
    const refused = { code: 'ERR_NOT_CLONEABLE', message: /^.{0,200}nested more than 1000 deep/ };
    for (const place of WORKERS) {
      const sup = await start(t, on(place));
      t.equal(JSON.stringify(await sup.run(script, code(nest, 1000))).length, 2000);
      await t.rejects(sup.run(script, code(nest, 2500)), refused);
      await t.rejects(sup.run(echo, nest(0, 0, 2500)), refused);
    }
  },
);

t.test(
  'an error with a strange message, a getter that throws or a revoked proxy fails only its task',
  async (t) => {
    const thrower = (ctx, { gate }, kind) => {
      ctx.spawn(gate);
      const { proxy, revoke } = Proxy.revocable({}, {});
      revoke();
      const broken = { get: () => JSON.parse('{') };
      throw {
        object: Object.assign(new Error(), { message: { detail: 1 } }),
        symbol: Object.assign(new Error(), { message: Symbol('why') }),
        getters: Object.defineProperties(new Error(), { code: broken, cause: broken, message: broken }),
        frozen: Object.freeze(new Error('frozen')),
        proxy,
      }[kind];
    };
    for (const place of PLACES) {
      const sup = await start(t, { logger: memoryLogger(), pools: on(place).pools });
      for (const kind of ['object', 'symbol', 'getters', 'frozen', 'proxy']) {
        const options = { isolation: place, retry: { attempts: 2, backoff: { initial: 0 } } };
        t.equal(
          (await sup.spawn(script, code(thrower, kind), options).outcome).status,
          'error',
          `${place} ${kind}`,
        );
      }
      t.ok(JSON.stringify(sup.health()));
    }
  },
);

t.test('memory that has been transferred is refused as a value, and left out of metadata', async (t) => {
  const sup = await start(t, on('thread'));
  const body = new ArrayBuffer(8);
  const input = transfer(
    code((ctx) => ctx.metadata, body),
    [body],
  );
  t.strictSame(await sup.run(script, input, { metadata: { request: { id: 1, body } } }), {
    request: { id: 1 },
  });
  await t.rejects(sup.run(echo, { body }), {
    code: 'ERR_NOT_CLONEABLE',
    message: /input.body is memory that has been transferred/,
  });
});

t.test('a part of some memory crosses beside the whole of it that is transferred, both ways', async (t) => {
  const sup = await start(t, on('thread'));
  const make = (_, { transfer }) => {
    const whole = Buffer.alloc(300_000, 7);
    return { head: whole.subarray(0, 200_000), body: transfer(whole, [whole.buffer]) };
  };
  const expected = { head: Buffer.alloc(200_000, 7), body: Buffer.alloc(300_000, 7) };
  t.ok(isDeepStrictEqual(await sup.run(echo, make(0, { transfer })), expected));
  t.ok(isDeepStrictEqual(await sup.run(script, code(make)), expected));
});
