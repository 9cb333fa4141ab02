import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { createSupervisor } from 'overtree';
import { serveMonitor } from 'overtree/monitor';
import t from 'tap';
import { born, family, FAMILY_SIZE, survivors } from '../../../fixtures/exec.js';
import { failure, isAlive, memoryLogger, next, node, start, tempDir, until } from '../../../support/index.js';

const pidFile = (t) => join(tempDir(t), 'pids');
const sh = (script, ...args) => ({ id: 'p', command: 'sh', args: ['-c', script, '-', ...args] });
const withFamily = (file, then) => ({ id: 'p', command: 'sh', args: family(file, then)[1] });
const output = ({ lines }) => lines.filter(({ stream }) => stream);

t.test('a program is listed with its pid while it runs', async (t) => {
  const sup = await start(t, { children: [{ id: 'p', command: 'sleep', args: ['600'] }] });
  const [{ pid, ...info }] = sup.whichChildren();
  t.strictSame(info, { id: 'p', path: 'p', kind: 'program', state: 'running', restarts: 0 });
  t.match(sup.health().tree, [{ kind: 'program', pid }]);
  t.ok(isAlive(pid));
  await sup.terminateChild('p');
  t.strictSame([isAlive(pid), 'pid' in sup.whichChildren()[0]], [false, false]);
});

t.test('the command line shows it', async (t) => {
  const sup = await start(t, { children: [{ id: 'sleeper', command: 'sleep', args: ['600'] }] });
  const monitor = await serveMonitor(sup, { port: 0 });
  t.teardown(() => monitor.close());
  t.match(await node(['dist/lib/cjs/cli.cjs', 'health', monitor.url]), {
    code: 0,
    stdout: /sleeper +program +running/,
  });
});

t.test('one that is killed is restarted, once all that it had started is dead', async (t) => {
  const file = pidFile(t);
  const sup = await start(t, { children: [withFamily(file)] });
  await born(file);
  const first = survivors(file);
  const exited = next(sup, 'child.exit', () => t.strictSame(first.filter(isAlive), []) || true);
  process.kill(sup.whichChildren()[0].pid, 'SIGKILL');
  t.match(await exited, { reason: 'crashed', error: { code: 'ERR_PROGRAM', signal: 'SIGKILL' } });
  await born(file, 2);
  t.equal(survivors(file).length, FAMILY_SIZE);
});

t.test('exit code 0 is a clean exit, and any other is a crash that quotes standard error', async (t) => {
  const sup = await start(t);
  let exited = next(sup, 'child.exit');
  await sup.startChild({ ...sh('exit 0'), restart: 'transient' });
  t.match(await exited, { reason: 'exited', error: undefined });
  t.match(sup.whichChildren(), [{ state: 'stopped', restarts: 0 }]);
  exited = next(sup, 'child.exit');
  await sup.startChild({ ...sh('echo no disk >&2; exit 4'), id: 'q', restart: 'temporary' });
  const message = 'Program "sh" exited with code 4. Its standard error ended: no disk';
  t.match(await exited, { reason: 'crashed', error: { code: 'ERR_PROGRAM', exitCode: 4, message } });
});

t.test('its output is logged line by line, as plain text of a bounded length', async (t) => {
  const logger = memoryLogger();
  const cwd = realpathSync(tempDir(t));
  const script = `pwd; printf '\\033[1m%s\\033[0m\\r\\n\\n' "$A"; head -c 300000 /dev/zero | tr '\\0' x; printf '\\nlast'; echo oh >&2`;
  const sup = await start(t, { logger, children: [{ id: 'under', children: [] }] });
  const exited = next(sup, 'child.exit');
  await sup.startChild(
    { ...sh(script), cwd, env: { A: '100%s é' }, restart: 'temporary' },
    { under: 'under' },
  );
  await exited;
  const line = (message, more) => ({ level: 'info', message, path: 'under/p', stream: 'stdout', ...more });
  t.strictSame(
    output(logger).sort((a, b) => b.stream.localeCompare(a.stream)),
    [
      line(cwd),
      line('100%s é'),
      line('x'.repeat(16_384), { truncated: true }),
      line('last'),
      line('oh', { level: 'warn', stream: 'stderr' }),
    ],
  );
});

t.test('a flood of output makes the program wait, loses no line, and lets the event loop turn', async (t) => {
  const logger = memoryLogger();
  const done = join(tempDir(t), 'done');
  const count = 4000;
  await start(t, { logger, children: [sh(`seq -f %0500.0f ${count}; : > "$1"; exec sleep 600`, done)] });
  let [most, heard, heardWhenDone] = [0, 0];
  while (heard < count) {
    await new Promise(setImmediate);
    const now = logger.lines.length - 1;
    [most, heard] = [Math.max(most, now - heard), now];
    if (existsSync(done)) heardWhenDone ??= heard;
  }
  t.ok(most <= 256, `${most} lines in one turn`);
  t.ok((heardWhenDone ?? count) > count / 2, 'it could not write far ahead');
  t.ok(output(logger).every(({ message }, index) => Number(message) === index + 1));
});

t.test('all that it wrote before it died is logged, however slow the logger is', async (t) => {
  const count = 30_000;
  const heard = [];
  const warn = (_, message) => {
    heard.push(message);
    for (const end = performance.now() + 0.05; performance.now() < end;);
  };
  const sup = await start(t, { logger: { ...memoryLogger(), warn } });
  const exited = next(sup, 'child.exit');
  await sup.startChild({ ...sh(`seq ${count} >&2; echo disk full >&2; exit 1`), restart: 'temporary' });
  t.match((await exited).error.message, /30000 disk full/);
  t.equal(heard.indexOf('disk full'), count);
});

t.test('a stop that is out of time does not wait for a slow logger, and says what it drops', async (t) => {
  const logger = memoryLogger();
  let heard = 0;
  const info = () => {
    heard++;
    for (const end = performance.now() + 1; performance.now() < end;);
  };
  const sup = await start(t, { logger: { ...logger, info }, children: [{ id: 'p', command: 'yes' }] });
  await until(() => heard > 100);
  await sup.stop({ timeout: 0 });
  t.ok(heard < 20_000, `${heard} lines, of more than 30,000 that the pipe held`);
  t.match(output(logger), [{ level: 'warn', stream: 'stdout', message: /last lines are dropped/ }]);
});

t.test('the next child starts only when a program is ready', async (t) => {
  const file = join(tempDir(t), 'up');
  const script = 'rm -f "$1"; echo starting; sleep 0.1; : > "$1"; echo "up on 80" >&2; exec sleep 600';
  for (const [index, ready] of ['up on', /on \d+$/g, async () => existsSync(`${file}2`)].entries()) {
    const after = { id: 'after', start: () => existsSync(file + index) };
    const sup = await start(t, { children: [{ ...sh(script, file + index), ready }, after] });
    t.equal(sup.get('after'), true, String(ready));
  }
});

t.test('a program that does not get ready has failed to start, and leaves nothing behind', async (t) => {
  let probed;
  const broken = (file) => born(file).then(() => Promise.reject(new Error('broken')));
  for (const [then, options, message] of [
    ['echo why >&2; exit 0', () => ({ ready: 'up' }), /exited with code 0 before it was ready.* why$/],
    [
      'wait',
      () => ({ ready: ({ signal }) => new Promise(() => (probed = signal)), readyTimeout: 200 }),
      /"readyTimeout" of 200ms/,
    ],
    ['wait', (file) => ({ ready: () => broken(file) }), /broken/],
    ['', () => ({ command: 'no-such-program' }), /no such file/],
  ]) {
    const file = pidFile(t);
    const children = [{ ...withFamily(file, then), ...options(file) }];
    t.match(await failure(createSupervisor({ logger: false, children })), {
      code: 'ERR_CHILD_START',
      message,
    });
    t.strictSame(survivors(file), []);
  }
  t.ok(probed.aborted);
});

t.test('one that is still getting ready is dead when a stop that ran out of time resolves', async (t) => {
  const file = pidFile(t);
  const sup = await start(t);
  const failed = failure(sup.startChild({ ...withFamily(file), ready: 'never' }));
  await born(file);
  await sup.stop({ timeout: 10 });
  t.strictSame(survivors(file), []);
  await failed;
});

t.test('SIGTERM reaches the program behind a wrapper, which gets the time to clear up', async (t) => {
  const file = pidFile(t);
  const server = `trap "sleep 0.1; echo bye > $0.bye; exit" TERM; echo up; while :; do sleep 0.05; done`;
  const sup = await start(t, {
    children: [{ ...withFamily(file, `sh -c '${server}' "$1"; true`), ready: 'up' }],
  });
  const exited = next(sup, 'child.exit');
  await sup.stop();
  t.match(await exited, { reason: 'stopped', error: undefined });
  t.strictSame([readFileSync(`${file}.bye`, 'utf8'), survivors(file)], ['bye\n', []]);
});

t.test('one that ignores SIGTERM is killed at its shutdown, with its family', async (t) => {
  const file = pidFile(t);
  const deaf = withFamily(file, `trap '' TERM; echo up; exec sleep 600`);
  const sup = await start(t, { children: [{ ...deaf, ready: 'up', shutdown: 50 }] });
  const exited = next(sup, 'child.exit', () => t.strictSame(survivors(file), []) || true);
  await sup.stop();
  t.equal((await exited).reason, 'killed');
});

t.test('one that floods can still be stopped', async (t) => {
  let lines = 0;
  const logger = { ...memoryLogger(), info: () => lines++ };
  const sup = await start(t, { logger, children: [{ id: 'p', command: 'yes' }] });
  const [{ pid }] = sup.whichChildren();
  await until(() => lines > 1000);
  await sup.stop();
  t.notOk(isAlive(pid));
});

t.test('a bad spec is refused by name before any child starts', async (t) => {
  const first = { id: 'first', start: () => t.fail('It started.') };
  for (const [bad, message] of [
    [{ command: '' }, '"p.command"'],
    [{ args: '-v' }, '"p.args"'],
    [{ args: [80] }, '"p.args[0]"'],
    [{ cwd: 1 }, '"p.cwd"'],
    [{ env: { PORT: 80 } }, '"p.env.PORT"'],
    [{ ready: 'two\nlines' }, '"p.ready"'],
    [{ ready: 'up', readyTimeout: 0 }, '"p.readyTimeout"'],
    [{ readyTimeout: '1s' }, 'no "ready"'],
    [{ shell: true }, '"p.shell"'],
  ]) {
    const children = [first, { id: 'p', command: 'true', ...bad }];
    t.match(await failure(createSupervisor({ children })), { code: 'ERR_INVALID_OPTION', message });
  }
});

t.test('a sign of readiness may end with a space', async (t) => {
  const sup = await start(t, { children: [{ ...sh('echo "Ready: "; sleep 600'), ready: 'Ready: ' }] });
  t.match(sup.whichChildren(), [{ state: 'running' }]);
});
