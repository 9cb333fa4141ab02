import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { ROOT } from '../../support/index.js';
import { call, fixture, save, set } from '../workflow/support.js';

const PRINTED = 32 * 2 ** 20;

/** Runs a workflow that prints. Nothing is read from the pipes yet. */
function printing(t, heeds, stdout = 'pipe') {
  const file = save(t, { steps: [call('print', heeds), set('done', true)] });
  const args = ['dist/lib/cjs/cli.cjs', 'run', file, '--tasks', fixture('printers.js')];
  const child = spawn(process.execPath, args, { cwd: ROOT, stdio: ['ignore', stdout, 'pipe', 'pipe'] });
  t.teardown(() => void child.kill('SIGKILL'));
  return { child, told: once(child.stdio[3], 'data'), code: once(child, 'exit').then(([code]) => code) };
}

t.test('what a blocked standard error cannot take is dropped and counted', async (t) => {
  const { child, told, code } = printing(t, false);
  await told;
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr)]);
  const note = /^overtree: (\d+) characters were dropped.*\n/m.exec(stderr);
  t.equal(stderr.length - note[0].length + Number(note[1]), PRINTED);
  t.strictSame([await code, stdout], [0, 'done: true\n']);
});

t.test('a task that heeds backpressure waits for standard error, and loses nothing', async (t) => {
  const { child, told, code } = printing(t, true);
  await told;
  t.equal((await text(child.stderr)).length, PRINTED);
  t.equal(await code, 0);
});

t.test('a run goes on when standard error closes, even while a task waits for it', async (t) => {
  const { child, told, code } = printing(t, true);
  await told;
  child.stderr.destroy();
  t.strictSame([await text(child.stdout), await code], ['done: true\n', 0]);
});

const skip = !existsSync('/dev/full') && 'there is no /dev/full';

t.test('a state that cannot be written is a failure', { skip }, async (t) => {
  const full = openSync('/dev/full', 'w');
  const { child, code } = printing(t, true, full);
  closeSync(full);
  t.match(
    (await text(child.stderr)).slice(PRINTED),
    /^overtree: Standard output could not be written: ENOSPC.*\n$/,
  );
  t.equal(await code, 1);
});
