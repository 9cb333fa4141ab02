import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import t from 'tap';
import { caller, localNode, redis, skip } from '../../../fixtures/cluster/support.js';
import { exec, execInChild, family, survivors } from '../../../fixtures/exec.js';
import { pidsIn } from '../../../fixtures/programs.js';
import { failure, on, PLACES, start, tempDir } from '../../../support/index.js';

const sh = (script, options) => ['sh', ['-c', script], options];
const inline = async (t) => {
  const sup = await start(t, on('inline'));
  return (...args) => sup.run(exec, args);
};

async function runsPrograms(t, sup) {
  const words = ['a b', '$HOME; echo `id` *', '', 'é'];
  t.strictSame(await sup.run(exec, ['printf', ['[%s]', ...words]]), {
    stdout: words.map((word) => `[${word}]`).join(''),
    stderr: '',
    exitCode: 0,
  });
  const error = await failure(sup.run(exec, sh('cat; echo no >&2; exit 3', { input: Buffer.from('in') })));
  t.strictSame(
    [error.code, error.reason, error.exitCode, error.stdout, error.stderr],
    ['ERR_PROGRAM', 'exit', 3, 'in', 'no\n'],
  );
}

for (const [place, options] of [
  ...PLACES.map((place) => [place, on(place)]),
  ['serial mode', { ...on('thread'), serial: true }],
]) {
  t.test(`${place}: a program gets each argument as it is, and gives its output or its failure`, async (t) =>
    runsPrograms(t, await start(t, options)),
  );
}

t.test('so does one on a cluster node', { skip }, async (t) => {
  const { at } = await redis(t);
  await localNode(t, at, { tasks: [exec] });
  await runsPrograms(t, await caller(t, at));
});

t.test("a child that runs in its parent's worker can run a program", async (t) => {
  const sup = await start(t, { pools: { thread: { size: 1 } } });
  const { value, worker } = await sup.spawn(execInChild, ['echo', ['hi']], { isolation: 'thread' }).outcome;
  t.equal(value.value.stdout, 'hi\n');
  t.equal(
    sup
      .health()
      .pools.flatMap(({ workers }) => workers.map(({ id }) => id))
      .join(),
    worker,
  );
});

t.test(
  'a failure shows the cleaned end of standard error, and no arguments, environment or output',
  async (t) => {
    const sup = await start(t, on('thread'));
    const script = `echo $KEY; seq 1000 >&2; printf '\\033[31mbad\\033[0m\\033]0;title\\007\\r\\bend' >&2; kill -USR1 $$ # hidden`;
    const error = await failure(sup.run(exec, sh(script, { env: { KEY: 'hidden' } })));
    t.match(error, { code: 'ERR_PROGRAM', reason: 'signal', signal: 'SIGUSR1', stdout: 'hidden\n' });
    t.match(
      error.message,
      /^Program "sh" was killed by SIGUSR1\. Its standard error ended: …[\d ]{250,300}bad end$/,
    );
    t.notMatch(inspect(error), /hidden/);
  },
);

t.test('a program that cannot start says whether its file or its directory is at fault', async (t) => {
  const run = await inline(t);
  const dir = tempDir(t);
  writeFileSync(join(dir, 'crlf'), '#!/bin/sh\r\n', { mode: 0o755 });
  for (const [args, message] of [
    [['./crlf', [], { cwd: dir }], /its interpreter is missing/],
    [['no-such-program', ['hidden']], /"no-such-program" could not start: there is no such file on the PATH/],
    [[join(dir, 'gone')], /there is no such file \(ENOENT\)/],
    [['true', [], { cwd: join(dir, 'gone') }], /its "cwd", .*gone, is not a directory/],
    [['true', [], { cwd: import.meta.filename }], /its "cwd", .*, is not a directory/],
    [[dir], /may not be executed/],
    [['true', ['x'.repeat(2 ** 22)]], /too long/],
  ]) {
    const error = await failure(run(...args));
    t.match(error, { code: 'ERR_PROGRAM', reason: 'start', message });
    t.notMatch(inspect(error), /hidden/);
  }
});

t.test("env adds to the caller's own environment, which in a worker is its pool's", async (t) => {
  const sup = await start(t, on('process', { env: { PATH: process.env.PATH, A: 'a', B: 'b' } }));
  const { stdout } = await sup.run(exec, ['env', [], { env: { B: undefined, C: 'c' } }]);
  t.strictSame(stdout.match(/^(?!NODE_V8_COVERAGE)\w+(?==)/gm).sort(), ['A', 'C', 'OVERTREE_OWNER', 'PATH']);
});

t.test('cwd is a path or a URL', async (t) => {
  const run = await inline(t);
  const dir = realpathSync(tempDir(t));
  for (const cwd of [dir, pathToFileURL(dir)]) t.equal((await run('pwd', [], { cwd })).stdout, `${dir}\n`);
});

t.test('input may be missing, large, or left unread', async (t) => {
  const run = await inline(t);
  const input = 'é'.repeat(2 ** 20);
  t.equal((await run('cat')).stdout, '');
  t.ok((await run('cat', [], { input })).stdout === input);
  t.equal((await run('true', [], { input })).exitCode, 0);
});

t.test('maxOutputMb counts the bytes of both streams, has a default, and kills the family', async (t) => {
  const run = await inline(t);
  const maxOutputMb = 4 / 2 ** 20;
  const LIMIT = { code: 'ERR_LIMIT', limit: 'maxOutputMb' };
  t.match(await run(...sh('printf é; printf é >&2', { maxOutputMb })), { stdout: 'é', stderr: 'é' });
  t.match(await failure(run(...sh('printf é; printf é. >&2', { maxOutputMb }))), LIMIT);
  const file = join(tempDir(t), 'pids');
  const error = await failure(run(...family(file, 'yes')));
  t.match(error, LIMIT);
  t.equal(error.stdout.length, 16 * 2 ** 20);
  t.strictSame(survivors(file), []);
});

t.test('memoryMb holds for a descendant that has left the session', async (t) => {
  const run = await inline(t);
  const file = join(tempDir(t), 'pids');
  const hog = `(setsid "$NODE" -e 'globalThis.kept = Buffer.alloc(2e8, 1); setTimeout(String, 6e5)' & echo $! >> "$1"); wait`;
  const error = await failure(run(...family(file, hog), { memoryMb: 150, env: { NODE: process.execPath } }));
  t.match(error, { code: 'ERR_LIMIT', limit: 'memoryMb' });
  t.strictSame(survivors(file), []);
  t.equal((await run('sleep', ['0.15'], { memoryMb: 20 })).exitCode, 0);
});

t.test('when a program exits, what it has started is dead before the call returns', async (t) => {
  const file = join(tempDir(t), 'pids');
  t.equal((await (await inline(t))(...family(file, 'echo done'))).stdout, 'done\n');
  t.strictSame(survivors(file), []);
});

t.test('a descendant that cannot be found, and keeps the pipes open, does not hang the call', async (t) => {
  const file = join(tempDir(t), 'pids');
  const script = `(env -i setsid sh -c 'echo $$ > "$0"; exec sleep 60' "$0" &); until [ -s "$0" ]; do sleep 0.01; done; echo done`;
  t.equal((await (await inline(t))('sh', ['-c', script, file])).stdout, 'done\n');
  for (const pid of pidsIn(file)) process.kill(pid, 'SIGKILL');
});

t.test('a bad option is refused by its name, without showing what may be a secret', async (t) => {
  const run = await inline(t);
  for (const [args, name] of [
    [[''], 'file'],
    [['true', 'hidden'], 'args'],
    [['true', ['a', 1]], 'args[1]'],
    [['true', ['hidden\0']], 'args[0]'],
    ...Object.entries({
      shell: true,
      cwd: 1,
      env: 'hidden',
      input: { hidden: 1 },
      maxOutputMb: Infinity,
      memoryMb: 0,
      signal: {},
    }).map(([name, value]) => [['true', [], { [name]: value }], name]),
    [['true', [], { env: { A: 'hidden\0' } }], 'env.A'],
    [['true', [], { env: { 'A=hidden': '' } }], 'env'],
  ]) {
    const { code, message } = await failure(run(...args));
    t.strictSame(
      [code, message.includes(`"${name}"`), message.includes('hidden')],
      ['ERR_INVALID_OPTION', true, false],
      name,
    );
  }
});
