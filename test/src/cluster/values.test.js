// Values and errors through Redis. See also envelope.test.js, and test/released.js for the first release itself.
import { readFileSync } from 'node:fs';
import { decode, encodeLeniently, encodeResult } from '#dist/src/shared/stored/values.js';
import { redisPool } from 'overtree/cluster';
import t from 'tap';
import { caller, localNode, poolOf, redis, skip } from '../../fixtures/cluster/support.js';
import { echo, listing, script } from '../../fixtures/cluster/tasks.js';
import { BadDocument } from '../../fixtures/errors.js';
import { code } from '../../fixtures/tasks.js';
import { failure } from '../../support/index.js';

const V1 = JSON.parse(readFileSync(new URL('../../fixtures/cluster/envelopes-v1.json', import.meta.url)));

t.test('a value is written as the first release wrote it', async (t) => {
  const { input } = V1.binary.data;
  const [ours, theirs] = [encodeResult('echo', new Map([[1n, Buffer.from('bytes')]])), input].map(({ v8 }) =>
    Buffer.from(v8, 'base64'),
  );
  // The header, the graph, and the Map as far as the end of its first entry.
  t.strictSame(ours.subarray(0, 27), theirs.subarray(0, 27));
  t.strictSame([undefined, { a: [1] }].map(encodeLeniently), ['', '{"a":[1]}']);
});

t.test('what an earlier release wrote on a Node with version 16 of the format is read', async (t) => {
  const bytes = Buffer.from(V1.binary.data.input.v8, 'base64');
  bytes[1] = 16;
  t.strictSame(decode({ v8: bytes.toString('base64') }).get(1n), Buffer.from('bytes'));
});

t.test('through a node', { skip }, async (t) => {
  const server = await redis(t);
  await localNode(t, server.at, { supervisor: { pools: { thread: { maxResultMb: 1 } } } });
  const sup = await caller(t, server.at);

  await t.test('an error keeps its class and its hidden fields', async (t) => {
    const error = await failure(sup.run(listing, 'plain'));
    t.strictSame([error instanceof BadDocument, error.describe()], [true, 'at 3']);
    t.notOk((await failure(sup.run(listing, 'namesake'))) instanceof BadDocument);
    t.equal((await failure(sup.run(listing, 'http'))).status, 404);
  });

  await t.test('what not every node could read is refused, both ways', async (t) => {
    const refused = (path, message) => ({ code: 'ERR_NOT_CLONEABLE', path, message });
    await t.rejects(sup.run(echo, { file: new Blob(['x']) }), refused('input.file', /Send its bytes/));
    await t.rejects(
      sup.run(
        script,
        code(() => [new Blob(['x'])]),
      ),
      refused('result[0]', /Send its bytes/),
    );
    const { Float16Array } = globalThis;
    if (Float16Array) await t.rejects(sup.run(echo, new Float16Array(1)), refused('input', /older version/));
  });

  await t.test("a result past the node's maxResultMb is not retried", async (t) => {
    t.match(await sup.spawn(echo, 'x'.repeat(2 ** 21), { retry: { attempts: 3 } }).outcome, {
      status: 'error',
      attempts: 1,
      error: { code: 'ERR_LIMIT', limit: 'maxResultMb' },
    });
  });
});

t.test('maxQueueMb bounds the inputs that wait for a node', { skip }, async (t) => {
  const server = await redis(t);
  const sup = await caller(t, server.at, { pool: { maxQueueMb: 2.5 } });
  const [first, second, third] = [1, 2, 3].map(() => sup.spawn(echo, Buffer.alloc(2 ** 20)));
  t.match(await third.outcome, {
    status: 'rejected',
    error: { code: 'ERR_QUEUE_FULL', limit: 'maxQueueMb' },
  });
  t.equal(poolOf(sup).queuedMb, 2);
  await localNode(t, server.at);
  await Promise.all([first.result, second.result]);
  t.equal(poolOf(sup).queuedMb, 0);
  t.throws(() => redisPool({ ...server.at, maxResultMb: 1 }), {
    code: 'ERR_INVALID_OPTION',
    message: /Unknown option "maxResultMb"/,
  });
});
