// The journals in format-1/ were written by the first release that had one, whose host was then killed. Every later
// release must go on with their runs. Never write them again: add a folder for a new format.
import { copyFileSync, readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import pg from 'pg';
import t from 'tap';
import { digestOf } from '#dist/workers/context/replay/identity.js';
import * as first from '../../fixtures/journal/format-1/tasks.js';
import { host, postgres, skip, sqliteAt } from '../../fixtures/journal/support.js';
import { failure } from '../../support/index.js';

const { RICH } = first;
const stored = (name) => new URL(`../../fixtures/journal/format-1/${name}`, import.meta.url);

async function goOn(t, at) {
  first.ran.length = 0;
  const sup = await host(t, at, first.tasks, { children: first.children, journal: { retention: Infinity } });
  const resultOf = async (runId) => (await sup.runs.get(runId)).result;
  t.ok(isDeepStrictEqual(await (await sup.runs.start(first.echo, RICH, { runId: 'ok' })).result, RICH));
  t.ok((await failure(resultOf('failed'))) instanceof first.Declined);
  t.match(await failure(resultOf('cancelled')), { code: 'ERR_TASK_CANCELLED', cause: 'not wanted' });
  t.equal(await resultOf('queued'), 'queued');
  t.equal(await resultOf('running'), 'ERR_TASK_INTERRUPTED');

  for (const runId of ['waiting', 'agent', 'flow']) await sup.runs.signal(runId, 'last', true);
  const result = await resultOf('waiting');
  const [tenant, key] = result.pop();
  const rest = [undefined, 'ERR_WAIT_TIMEOUT', 5, 'hello\n', [2, true], { kept: true }];
  t.ok(isDeepStrictEqual(result, [RICH, RICH, [true, 'No.', 5], RICH, ...rest]));
  t.same([tenant, key], ['acme', at.url ? 'iXhSDfIK_VSaCJMj-c1hig' : 'ChRBfyORELxhwd_j8RNdmQ']);
  t.match(await resultOf('agent'), { text: 'Paid.', turns: 3, usage: { inputTokens: 300 } });
  t.match(await resultOf('flow'), { last: true, items: [{ value: { twice: 2 } }, { value: { twice: 4 } }] });
  t.equal(await sup.actor('counter', 'k').add(1), 6);
  t.same(
    first.ran.sort(),
    ['echo', 'key', 'last', 'model 2', 'patient', 'pay'],
    'nothing that was recorded has run',
  );
}

t.test('format 1 in SQLite', async (t) => {
  const at = sqliteAt(t);
  copyFileSync(stored('runs.db'), at.path);
  await goOn(t, at);
});

t.test('format 1 in Postgres', { skip }, async (t) => {
  const { url } = await postgres(t);
  const client = new pg.Client(url);
  await client.connect();
  await client.query(readFileSync(stored('runs.sql'), 'utf8')).finally(() => client.end());
  await goOn(t, { url });
});

t.test('inputs that differ have different digests', async (t) => {
  const loop = { name: 'loop' };
  loop.self = loop;
  const values = [
    undefined,
    null,
    0,
    '0',
    0n,
    false,
    '',
    [],
    {},
    [[]],
    [undefined],
    ['a', 'b'],
    ['ab'],
    { a: 'b' },
  ];
  values.push(
    new Map([['a', 'b']]),
    new Set(['a', 'b']),
    new Date(0),
    /0/,
    new Error('0'),
    loop,
    '\ud800',
    '\ufffd',
  );
  values.push(
    new Uint8Array(2),
    new Uint16Array(1),
    new ArrayBuffer(2),
    Object(0),
    'x'.repeat(70_000),
    'x'.repeat(70_001),
  );
  t.equal(new Set(values.map((value) => digestOf(value))).size, values.length);
  t.equal(digestOf(values), 'x7nVfg_w0XVIJ-QR6pyLiQ');
});
