// Real limits: `ulimit -n`, pipes that nobody reads or that are closed, signals, and a directory that is gone.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { isAlive, node, ROOT, startNode, tempDir, until, WORKERS } from '../support/index.js';

const HOST = join(ROOT, 'test/fixtures/hosts/sick.js');
const MB = 2 ** 20;

async function seenBy(running) {
  const { code, stdout, stderr } = await running;
  if (code !== 0) throw new Error(`It ended with ${code}: ${stderr}`);
  return { printed: JSON.parse(stdout), stderr };
}

function withFewDescriptors(t, ...args) {
  const limited = ['-c', 'ulimit -n 128; exec "$@"', '-', process.execPath, HOST, ...args];
  return seenBy(startNode(t, limited, { execPath: 'sh' }).closed);
}

/** Nothing reads its output until the test does. */
function withPipes(t, ...args) {
  const host = spawn(process.execPath, [HOST, ...args], { stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
  t.teardown(() => void (host.kill('SIGKILL'), host.stdout.destroy(), host.stderr.destroy()));
  return { host, told: async () => (await once(host, 'message'))[0] };
}

t.jobs = 4;

t.test('output that is closed while it is blocked harms nothing', async (t) => {
  const { host, told } = withPipes(t, 'unreadThenClosed', 'thread');
  await told();
  const exited = once(host, 'exit');
  for (const pipe of [host.stderr, host.stdout]) pipe.destroy();
  t.equal(await Promise.race([told(), exited]), 'ok');
  t.strictSame(await exited, [0, null]);
});

for (const isolation of WORKERS) {
  t.test(
    `${isolation}: without descriptors a call fails with the cause, is logged, and all recovers`,
    async (t) => {
      const { printed, stderr } = await withFewDescriptors(t, 'shortFromTheStart', isolation);
      t.match(printed, { during: /cannot start one\. The process is out of file descriptors/, status: 'ok' });
      t.match(JSON.parse(stderr.split('\n')[0]), { level: 50, msg: printed.during });
    },
  );

  t.test(`${isolation}: a timeout without descriptors is answered and logged`, async (t) => {
    const { printed, stderr } = await withFewDescriptors(t, 'shortAtATimeout', isolation);
    t.equal(printed, 'timeout');
    t.match(stderr, /ran longer than its timeout/);
  });

  t.test(`${isolation}: a worker that has no descriptors goes on working`, async (t) => {
    t.strictSame(await withFewDescriptors(t, 'shortInAWorker', isolation), {
      printed: ['done', 'ok'],
      stderr: '',
    });
  });

  t.test(`${isolation}: output that nobody reads is bounded, dropped and counted`, async (t) => {
    const { host, told } = withPipes(t, 'unread', isolation);
    const { unread, ...blocked } = await told();
    t.ok(unread < 9 * MB, `${unread} bytes wait`);
    t.match(blocked, { status: 'degraded', reasons: [/^Standard output is not being read/], next: 'ok' });

    let read = 0;
    host.stdout.on('data', (chunk) => (read += chunk.length));
    const [warning] = await Promise.all([told(), once(host.stdout, 'end')]);
    t.equal(read + Number(/dropped (\d+) bytes/.exec(warning)[1]), 50_000 * 1000);
  });

  t.test(`${isolation}: output that is read arrives whole, in order, before the result`, async (t) => {
    const { stdout } = await node([HOST, 'printing', isolation], { maxBuffer: 100 * MB });
    const lines = stdout.trim().split('\n');
    t.equal(lines.pop(), 'end');
    t.ok(lines.length === 20_000 && lines.every((line, index) => Number(line) === index));
  });

  t.test(`${isolation}: closed output harms nothing`, async (t) => {
    const { host, told } = withPipes(t, 'closed', isolation);
    await Promise.all([host.stdout, host.stderr].map((pipe) => once(pipe.destroy(), 'close')));
    host.send('go');
    t.strictSame(await Promise.all([told(), once(host, 'exit')]), ['ok', [0, null]]);
  });

  t.test(`${isolation}: a start that fails gives its cause`, async (t) => {
    const { printed } = await seenBy(node([HOST, 'homeless', isolation]));
    t.match(printed, /The working directory has been deleted/);
    const moved = await seenBy(node(['-r', './test/fixtures/hosts/preload.cjs', HOST, 'moved', isolation]));
    t.match(moved.printed, /Cannot find module '.*preload\.cjs'/);
  });

  t.test(`${isolation}: --env-file does not get round a pool's env`, async (t) => {
    const file = join(tempDir(t), '.env');
    writeFileSync(file, 'SECRET=kept\n');
    for (const flags of [[`--env-file=${file}`], ['--env-file', file]])
      t.strictSame((await seenBy(node([...flags, HOST, 'secrets', isolation]))).printed, ['kept', null]);
  });

  t.test(`${isolation}: a detached program, and a frozen worker, die with the host`, async (t) => {
    const { child, printed } = startNode(t, [HOST, 'frozen', isolation]);
    const pids = JSON.parse((await printed(/\[.*\]/))[0]);
    t.ok(pids.every(isAlive));
    if (isolation === 'process') process.kill(pids[0], 'SIGSTOP');
    child.kill('SIGKILL');
    await t.resolves(until(() => !pids.some(isAlive)));
  });
}

t.test('children that crash without descriptors are restarted, as soon as they can be', async (t) => {
  const { printed } = await withFewDescriptors(t, 'shortAtARestart');
  t.match(printed, { cause: /out of file descriptors/, moved: true });
});

t.test("what a subprocess prints, and the default logger's lines, are bounded too", async (t) => {
  for (const name of ['unreadSubprocess', 'unreadLog']) {
    const { unread } = await withPipes(t, name, 'process').told();
    t.ok(unread > 0 && unread < 9 * MB, `${unread} bytes wait`);
  }
});

for (const signal of ['SIGINT', 'SIGTERM']) {
  t.test(`${signal} to every process drains a process task, and reaches its program`, async (t) => {
    const { child, printed, closed } = startNode(t, [HOST, 'signalled', signal]);
    for (const pid of [...JSON.parse((await printed(/\[.*\]/))[0]), child.pid]) process.kill(pid, signal);
    t.match(await closed, { code: 0, stdout: `["${signal}","drained"]\n` });
  });
}

t.test('health keeps the start of a message, and not the whole of it', async (t) => {
  const { printed } = await seenBy(node(['--expose-gc', HOST, 'keptMessages']));
  t.equal(printed.failures, 11);
  t.ok(printed.mb < 100, `${printed.mb} MB are held`);
});
