// A task finds in a worker what it would find in-process, or is told why not.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { createSupervisor } from 'overtree';
import t from 'tap';
import { code, script } from '../../fixtures/tasks.js';
import { node, on, PLACES, program, ROOT, start, tempDir, WORKERS } from '../../support/index.js';

const HOST = join(ROOT, 'test/fixtures/hosts/one-file.js');
const linesOf = (text) =>
  text
    .trim()
    .split(/\r?\n/)
    .map((line) => JSON.parse(line));

t.test(
  "the arguments are the host's, and a module that asks whether it is the program is told no",
  async (t) => {
    const args = ['argv', ...PLACES, '--port=1 2'];
    t.strictSame(
      linesOf((await node([HOST, ...args])).stdout),
      PLACES.map((place) => [place === 'inline', ...args]),
    );
  },
);

t.test('a terminal is a terminal, and a pipe is none', program('script'), async (t) => {
  const command = `stty cols 91; "${process.execPath}" "${HOST}" terminal ${PLACES.join(' ')}`;
  const env = { ...process.env, FORCE_COLOR: '2' };
  const printed = execFileSync('script', ['-qec', command, '/dev/null'], { encoding: 'utf8', env });
  const tty = [true, 91, 8, 'function'];
  t.strictSame(
    linesOf(printed),
    PLACES.map(() => [tty, tty]),
  );
  const pipe = [null, null, null, 'undefined'];
  t.strictSame(
    linesOf((await node([HOST, 'terminal', ...PLACES])).stdout),
    PLACES.map(() => [pipe, pipe]),
  );
});

t.test("a rejection crashes a task only if Node's flags make it fatal", async (t) => {
  const outcomes = async (flags, NODE_OPTIONS = '') =>
    linesOf(
      (await node([...flags, HOST, 'rejection', ...WORKERS], { env: { ...process.env, NODE_OPTIONS } }))
        .stdout,
    );
  t.strictSame(await outcomes([]), ['crashed', 'crashed']);
  t.strictSame(await outcomes(['--unhandled-rejections=warn']), ['went on', 'went on']);
  t.strictSame(await outcomes([], '--unhandled-rejections=none'), ['went on', 'went on']);
  t.strictSame(await outcomes(['--unhandled-rejections', 'strict'], '--unhandled-rejections=warn'), [
    'crashed',
    'crashed',
  ]);
});

for (const isolation of WORKERS) {
  t.test(
    `a listener of the task's own takes a rejection, for as long as it is there: ${isolation}`,
    async (t) => {
      const sup = await start(t, on(isolation));
      const heard = () =>
        new Promise((resolve) => {
          process.once('unhandledRejection', resolve);
          void Promise.reject('Heard.');
        });
      t.equal(await sup.run(script, code(heard)), 'Heard.');
      const unheard = () => new Promise(() => void Promise.reject('Unheard.'));
      await t.rejects(sup.run(script, code(unheard)), { reason: 'uncaught' });
    },
  );
}

// A measured run of the tests has this variable for itself.
const UNMEASURED = { skip: process.env.OVERTREE_UNMERGED && 'coverage is being measured' };

t.test('coverage of a worker is there when the host has exited, without stop()', UNMEASURED, async (t) => {
  for (const args of [['thread'], ['process'], ['process', '--exit']]) {
    const dir = tempDir(t);
    await node([HOST, 'covered', ...args], { env: { ...process.env, NODE_V8_COVERAGE: dir } });
    const counts = readdirSync(dir)
      .flatMap((file) => JSON.parse(readFileSync(join(dir, file), 'utf8')).result)
      .flatMap(({ functions }) => functions.filter(({ functionName }) => functionName === 'onlyInWorkers'))
      .map(({ ranges }) => ranges[0].count);
    t.equal(Math.max(...counts), 1, args.join(' '));
  }
});

t.test("a time zone is kept by a process, and refused for a thread unless it is the host's", async (t) => {
  const env = { TZ: 'Pacific/Kiritimati' };
  const offset = code(() => new Date('2020-01-01').getTimezoneOffset());
  t.equal(await (await start(t, on('process', { env }))).run(script, offset), -14 * 60);
  await t.rejects(createSupervisor(on('thread', { env })), {
    message: /pools.thread.env.TZ.*isolation 'process'/,
  });
  const own = { TZ: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const sup = await start(t, on('thread', { env: own }));
  t.equal(await sup.run(script, offset), new Date('2020-01-01').getTimezoneOffset());
});

t.test('what only a process can do names the fix on a thread', async (t) => {
  const sup = await start(t);
  const addon = () => {
    const library = process.report.getReport().sharedObjects.find((path) => /\/libm[.-]/.test(path));
    // A library that registers no module fails as an old addon does on a second thread.
    process.dlopen({ exports: {} }, library);
  };
  for (const body of [() => process.chdir('/'), () => process.umask(0o22), addon]) {
    const advice = /(workers|self-register.*)\. A thread cannot do this: give the task isolation: 'process'/;
    await t.rejects(sup.run(script, code(body), { isolation: 'thread' }), { message: advice, stack: advice });
  }
  const moved = () => (process.chdir('/'), process.cwd());
  t.equal(await sup.run(script, code(moved), { isolation: 'process' }), '/');
});

t.test('execPath chooses the Node of a process pool', async (t) => {
  const execPath = join(tempDir(t), 'other-node');
  const sup = await start(t, on('process', { execPath }));
  const which = code(() => process.argv0);
  await t.rejects(sup.run(script, which), {
    code: 'ERR_WORKER_START',
    message: /no .*other-node.*"execPath"/,
  });
  symlinkSync(process.execPath, execPath);
  t.equal(await (await start(t, on('process', { execPath }))).run(script, which), execPath);
  await t.rejects(createSupervisor(on('thread', { execPath })), { message: /execPath.*isolation 'process'/ });
  await t.rejects(createSupervisor(on('process', { execPath: 'node' })), { message: /an absolute path/ });
});
