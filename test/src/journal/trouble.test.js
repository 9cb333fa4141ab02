import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createSupervisor } from 'overtree';
import t from 'tap';
import {
  becomes,
  host,
  hostProcess,
  journalAt,
  onBoth,
  postgres,
  scratch,
  skip,
  sql,
  sqliteAt,
} from '../../fixtures/journal/support.js';
import { silenceable } from '../../fixtures/journal/silenceable.js';
import * as tasks from '../../fixtures/journal/tasks.js';
import { failure, memoryLogger, next, program, until } from '../../support/index.js';

const { echo, effect, script } = tasks;
const refusal = (at) => failure(createSupervisor({ logger: false, journal: journalAt(at) }));
const prlimit = program('prlimit');

onBoth(t, (t, fresh) => {
  t.test('a newer format is refused', async (t) => {
    const at = fresh(t);
    await (await host(t, at, tasks)).stop();
    await sql(at, 'UPDATE overtree SET format = 2');
    t.match(await refusal(at), {
      code: 'ERR_JOURNAL_VERSION',
      message: /format 2.*up to format 1\. Upgrade/,
    });
  });

  t.test('a value that has been damaged fails its run, and no body sees it', async (t) => {
    const at = fresh(t);
    const first = await host(t, at, tasks);
    const steps = [
      ['catch', ['effect', 'a']],
      ['waitFor', 'x'],
    ];
    await first.runs.start(script, { file: scratch(t).file, steps }, { runId: 'r' });
    await becomes(first, 'r', 'waiting');
    await first.stop();
    // The checksum of "a", and then "b".
    const [{ value }] = await sql(at, `SELECT value FROM entries WHERE kind = 'ok'`);
    const hex = Buffer.from(value)
      .toString('hex')
      .replace(/226122$/, '226222');
    await sql(at, `UPDATE entries SET value = ${at.url ? `'\\x${hex}'` : `x'${hex}'`} WHERE kind = 'ok'`);
    const second = await host(t, at, tasks);
    await second.runs.signal('r', 'x');
    t.match(await failure((await second.runs.get('r')).result), { code: 'ERR_JOURNAL_DAMAGED' });
  });
});

t.test('SQLite serves one supervisor, by whatever name, until that stops or dies', async (t) => {
  const at = sqliteAt(t);
  const other = await hostProcess(t, at);
  t.match(await refusal(at), { code: 'ERR_JOURNAL_LOCKED', message: /in use by another supervisor/ });
  await other.kill();
  const sup = await host(t, at, tasks);
  symlinkSync(at.path, `${at.path}.link`);
  for (const path of [at.path, `${at.path}.link`])
    t.match(await refusal({ path }), { code: 'ERR_JOURNAL_LOCKED' });
  t.match(
    await failure(hostProcess(t, at)),
    { message: /ERR_JOURNAL_LOCKED/ },
    'a refusal has not dropped the lock',
  );
  t.equal(await (await sup.runs.start(echo, 1)).result, 1);
  await sup.stop();
  await t.resolves(host(t, at, tasks));
});

t.test('files that go while SQLite has them open are noticed', async (t) => {
  const at = sqliteAt(t);
  const node = await hostProcess(t, at);
  await node.ask('start', 'script', { steps: [['waitFor', 'x']] }, { runId: 'r' });
  await until(async () => (await node.ask('list'))[0].status === 'waiting');
  // A tool then takes itself for the file's only user, and removes the log as it leaves.
  await node.ask('copyFiles');
  await sql(at, 'SELECT 1 FROM runs');
  await node.ask('start', 'echo', 1, { runId: 'later' });
  await node.kill();

  const sup = await host(t, at, tasks);
  t.equal(await (await sup.runs.get('later')).result, 1);
  rmSync(`${at.path}-lock`);
  await sup.runs.list();
  t.match(await refusal(at), { code: 'ERR_JOURNAL_LOCKED' }, 'it has taken its lock again');
  rmSync(at.path);
  t.match(await failure(sup.runs.start(echo, 2)), {
    code: 'ERR_JOURNAL',
    message: /has been deleted or replaced/,
  });
  t.equal(sup.health().status, 'degraded');
});

t.test('a file that is no journal is refused, and left as it is', async (t) => {
  const [text, foreign, cut] = [sqliteAt(t), sqliteAt(t), sqliteAt(t)];
  writeFileSync(text.path, 'a shopping list\n'.repeat(100));
  await sql(foreign, 'CREATE TABLE users (name TEXT)');
  await (await host(t, cut, tasks)).stop();
  writeFileSync(cut.path, readFileSync(cut.path).subarray(0, 6000));
  for (const [at, message] of [
    [text, /not a database/],
    [foreign, /It has other tables/],
    [cut, /malformed/],
  ]) {
    const before = readFileSync(at.path);
    t.match(await refusal(at), { code: 'ERR_JOURNAL', message });
    t.ok(readFileSync(at.path).equals(before));
  }
});

t.test(
  'on a full disk a start is refused, and a run is held until there is room',
  { skip: prlimit.skip },
  async (t) => {
    const [at, { file, lines }] = [sqliteAt(t), scratch(t)];
    const steps = [
      ['effect', 'a', { until: 'full' }],
      ['note', 'seen'],
      ['effect', 'b'],
    ];
    const node = await hostProcess(t, at, { runs: [['script', { file, steps }, { runId: 'r' }]] });
    const limitFiles = (bytes) =>
      execFileSync(prlimit.path, [`--pid=${node.child.pid}`, `--fsize=${bytes}:`]);
    await until(() => lines().length === 1);
    limitFiles(1024);
    writeFileSync(`${file}.full`, '');
    const health = await until(
      async () => (await node.ask('health')).status === 'degraded' && node.ask('health'),
    );
    t.match(health.reasons, [/The journal ".*runs\.db" cannot be used: .*(full|I\/O)/]);
    t.match(await node.ask('start', 'echo', 1, { runId: 'refused' }), { code: 'ERR_JOURNAL' });
    t.same(lines(), ['a'], 'nobody has seen what is not stored');

    limitFiles('unlimited');
    await until(async () => (await node.ask('health')).status === 'ok');
    t.match(await node.ask('list'), { length: 1, 0: { runId: 'r', status: 'ok' } });
    t.same(lines(), ['a', 'seen', 'b']);
  },
);

t.test('Postgres', { skip }, async (t) => {
  const server = await postgres(t);

  t.test('hosts that start together share the runs, and see what the others do to them', async (t) => {
    const [at, { file, lines }] = [server.at(), scratch(t)];
    const [a, b, onlooker] = await Promise.all(
      [tasks, tasks, {}].map((own) => host(t, at, own, { journal: { concurrency: 1 } })),
    );
    const busy = await a.runs.start(script, {
      file,
      steps: [['race', ['effect', 'busy', { until: 'never' }], ['waitFor', 'x']]],
    });
    t.equal(await (await a.runs.start(echo, 'overflow')).result, 'overflow');
    t.equal(b.health().tasks.byName.echo.ok, 1);
    const seen = await onlooker.runs.get(busy.id);
    await seen.signal('x', 'from afar');
    t.same(await seen.result, [[1, 'from afar']]);

    const doomed = await b.runs.start(effect, { file, say: 'doomed', until: 'never' });
    await until(() => lines().includes('doomed'));
    const stopped = next(b, 'task.end');
    await onlooker.runs.cancel(doomed.id, 'from afar');
    t.match(
      [await stopped, await doomed.outcome],
      [{ outcome: { status: 'cancelled' } }, { error: { message: /from afar/ } }],
    );
  });

  t.test('a frozen host loses its run, and can write nothing to it when it wakes', async (t) => {
    const [at, { file, lines }] = [server.at(), scratch(t)];
    const steps = [
      ['step', 'dice', ['effect', 'slow', { until: 'go' }]],
      ['effect', 'after'],
      ['waitFor', 'x'],
    ];
    const frozen = await hostProcess(t, at, {
      runs: [['script', { file, steps }, { runId: 'r' }]],
      journal: { lease: '1s' },
    });
    await until(() => lines().includes('slow'));
    frozen.child.kill('SIGSTOP');
    writeFileSync(`${file}.go`, '');
    const sup = await host(t, at, tasks);
    await becomes(sup, 'r', 'waiting');
    const entries = await sql(at, 'SELECT * FROM entries ORDER BY seq');

    frozen.child.kill('SIGCONT');
    await until(async () => (await frozen.ask('health')).running.length === 0);
    t.same(await sql(at, 'SELECT * FROM entries ORDER BY seq'), entries);
    t.same(lines(), ['dice', 'slow', 'dice', 'slow', 'after']);
    await sup.stop();
    await frozen.ask('signal', 'r', 'x');
    await until(async () => (await frozen.ask('list'))[0].status === 'ok');
  });

  t.test('while the server is away calls are refused or held, and no timeout fails a run', async (t) => {
    const [at, { file, lines }, logger] = [server.at(), scratch(t), memoryLogger()];
    const sup = await host(t, at, tasks, { logger });
    const stepsOf = (say) => ({
      file,
      steps: [
        ['effect', say, { until: 'away' }],
        ['effect', `${say} again`],
      ],
    });
    const held = await sup.runs.start(script, stepsOf('held'));
    const timedOut = next(sup, 'task.end', ({ outcome }) => outcome.status === 'cancelled');
    const retries = [];
    sup.on('task.retry', (event) => retries.push(event));
    const options = { timeout: '3s', retry: { attempts: 2, on: ['timeout'] }, isolation: 'inline' };
    const timed = await sup.runs.start(script, stepsOf('timed'), options);
    await until(() => lines().length === 2);
    await server.halt();
    writeFileSync(`${file}.away`, '');

    const refused = await failure(sup.runs.start(echo, 1));
    t.match(refused, {
      code: 'ERR_JOURNAL',
      message: /^The journal "test_\d+" at 127\.0\.0\.1:\d+\/postgres cannot be used: ./,
    });
    t.match(await failure(held.signal('x')), { code: 'ERR_JOURNAL' });
    t.match(sup.health(), { status: 'degraded', reasons: [/The journal/] });
    await timedOut;
    t.equal(lines().length, 2);

    await server.boot();
    t.same(
      [await held.result, await timed.result],
      [
        ['held', 'held again'],
        ['timed', 'timed again'],
      ],
    );
    t.same(
      lines().filter((line) => line.startsWith('held')),
      ['held', 'held again'],
    );
    t.same(retries, [], 'and none uses up a retry');
    await until(() => sup.health().status === 'ok');
    t.equal(logger.lines.filter(({ message }) => /journal has failed/.test(message)).length, 1);
  });

  t.test('a host whose connections go silent takes no run without its lock, and can exit', async (t) => {
    const [at, { file, lines }] = [server.at(), scratch(t)];
    const proxy = await silenceable(t, server.port);
    const runs = [['effect', { file, say: 'long', until: 'never' }, { runId: 'r' }]];
    const journal = { lease: '3s', maxResumes: 1 };
    const node = await hostProcess(
      t,
      { ...at, url: at.url.replace(server.port, proxy.port) },
      { runs, journal },
    );
    await host(t, at, {});
    await until(() => lines().length === 1);
    proxy.silence((said) => said.includes('pg_advisory_lock'));
    await until(() => lines().length === 2);
    await until(async () => (await node.ask('health')).status === 'ok');
    t.match(await node.ask('list'), [{ status: 'running' }], 'it has cost one resume');

    proxy.silence(() => true);
    await node.ask('stop', { timeout: 0 });
    node.child.stdin.end();
    t.equal((await node.closed).code, 0);
  });

  t.test("a host expires only its own tasks' runs", async (t) => {
    const at = server.at();
    const keeper = await host(t, at, { echo }, { journal: { retention: '365d' } });
    await (
      await keeper.runs.start(echo, 1, { runId: 'kept' })
    ).result;
    const other = await host(t, at, { script }, { journal: { retention: 0 } });
    await other.runs.start(script, { steps: [] });
    await until(async () => (await other.runs.list({ task: 'script' })).length === 0);
    t.match(await keeper.runs.list(), [{ runId: 'kept' }]);
  });

  t.test('a server that cannot be reached fails the start, with no password in the message', async (t) => {
    const error = await refusal({ url: server.url.replace('postgres@', 'nobody:secret@') });
    t.match(error, { code: 'ERR_JOURNAL', message: /role "nobody" does not exist/ });
    const slashed = await refusal({ url: `postgres://127.0.0.1:${server.port}/secret@elsewhere/db` });
    t.notMatch(error.message, /secret/);
    t.match(slashed.message, /^The journal "overtree" at its Postgres server /);
  });
});
