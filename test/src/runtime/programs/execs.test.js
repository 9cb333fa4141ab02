import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { defineTask } from 'overtree';
import t from 'tap';
import { abort, born, exec, family, FAMILY_SIZE, leave, runner, survivors } from '../../../fixtures/exec.js';
import { pidsIn } from '../../../fixtures/programs.js';
import {
  failure,
  isAlive,
  next,
  on,
  PLACES,
  program,
  seen,
  start,
  startNode,
  tempDir,
  until,
} from '../../../support/index.js';

t.jobs = 2;

const RETRY = { attempts: 2, backoff: { initial: 0 } };
const HOST = join(import.meta.dirname, '../../../fixtures/exec-host.js');
const pidFile = (t) => join(tempDir(t), 'pids');
const never = () => new Promise(() => {});
const CANNOT_STOP = { inline: [], thread: ['spin'], process: ['freeze'] };

const python = program('python3');

t.test('a program whose first thread has ended is killed too', { skip: python.skip }, async (t) => {
  const file = pidFile(t);
  const source = `import ctypes, os, sys, threading, time
threading.Thread(target=time.sleep, args=[600]).start()
with open(sys.argv[1], 'w') as file: print(os.getpid(), file=file)
ctypes.CDLL(None).pthread_exit(None)`;
  const sup = await start(t);
  const call = sup.spawn(exec, ['python3', ['-c', source, file]], { isolation: 'inline' });
  const pid = await until(() => pidsIn(file)[0]);
  await until(() => !isAlive(pid));
  t.equal(readdirSync(`/proc/${pid}/task`).length, 2);
  call.cancel();
  await sup.stop();
  await until(() => !existsSync(`/proc/${pid}`));
});

for (const place of PLACES) {
  t.test(`${place}: however an attempt ends, its programs are dead when stop() resolves`, async (t) => {
    for (const end of ['return', 'listen', ...CANNOT_STOP[place]]) {
      const sup = await start(t, on(place));
      const file = pidFile(t);
      const strays = [];
      sup.on('task.stray', (event) => strays.push(event));
      const call = sup.spawn(leave, { file, end }, { grace: 20 });
      await seen(call, 'started');
      if (end !== 'return') call.cancel();
      await sup.stop();
      t.strictSame(
        [call.status, survivors(file), strays],
        [end === 'return' ? 'ok' : 'cancelled', [], []],
        end,
      );
    }
  });

  t.test(`${place}: a retry starts only when the programs of the attempt before are dead`, async (t) => {
    const sup = await start(t, on(place));
    for (const [end, timeout] of [['throw'], ['await', 400], ...(place === 'inline' ? [] : [['exit']])])
      t.strictSame(await sup.run(leave, { file: pidFile(t), end }, { retry: RETRY, timeout }), [], end);
  });

  t.test(`${place}: a signal kills its own program's family, and then rejects with its reason`, async (t) => {
    const sup = await start(t, on(place));
    t.strictSame(await sup.run(abort, pidFile(t)), { reason: 'enough', alive: [], other: 'running' });
  });
}

t.test('nothing is started for a signal that has aborted, or an attempt that has ended', async (t) => {
  const sup = await start(t);
  const kept = await sup.run(defineTask({ name: 'keep', run: (_, { exec }) => exec }));
  t.match(await failure(kept('true')), { code: 'ERR_TASK_CANCELLED' });
  const run = (_, ctx) => ctx.exec('true', [], { signal: AbortSignal.abort(new Error('early')) });
  t.match(await failure(sup.run(defineTask({ name: 'early', run }))), { message: 'early' });
});

t.test("one caller's programs are limited in number, and in bytes of input", async (t) => {
  const sup = await start(t);
  const run = ([count, input], ctx) =>
    Promise.race(Array.from({ length: count }, () => ctx.exec('sleep', ['600'], { input })));
  const many = defineTask({ name: 'many', run });
  t.match(await failure(sup.run(many, [1001])), { code: 'ERR_LIMIT', message: /1000 programs/ });
  t.match(await failure(sup.run(many, [9, 'x'.repeat(2 ** 25)])), { code: 'ERR_LIMIT', message: /256 MB/ });
});

t.test(
  "an actor's program lasts beyond the method that began it, and is dead before a successor starts",
  async (t) => {
    const sup = await start(t, { children: [{ id: 'runner', actor: runner }] });
    const actor = sup.actor('runner');
    const file = pidFile(t);
    await actor.begin(...family(file));
    await born(file);
    t.equal((await actor.exec('echo', ['hi'])).stdout, 'hi\n');
    t.equal(survivors(file).length, FAMILY_SIZE);
    const restarted = next(sup, 'child.start', () => t.strictSame(survivors(file), []) || true);
    await t.rejects(actor.exit(), { code: 'ERR_WORKER_CRASH' });
    await restarted;
  },
);

t.test('a service can run programs as it starts and stops, and leaves none behind', async (t) => {
  const file = pidFile(t);
  const said = [];
  const service = {
    id: 'service',
    async start(ctx) {
      said.push((await ctx.exec('printf', ['start'])).stdout);
      void ctx.exec(...family(file));
      await born(file);
      return ctx;
    },
    stop: async (ctx) => said.push((await ctx.exec('printf', ['stop'])).stdout),
  };
  const sup = await start(t, { children: [service] });
  const ctx = sup.get('service');
  await sup.terminateChild('service');
  t.strictSame([said, survivors(file)], [['start', 'stop'], []]);
  t.match(await failure(ctx.exec('true')), { code: 'ERR_TASK_CANCELLED', path: 'service' });
});

t.test('nor does one that fails to start, never starts, or will not stop', async (t) => {
  for (const [then, stop] of [[() => Promise.reject(new Error('failed'))], [never], [String, never]]) {
    const file = pidFile(t);
    const sup = await start(t);
    const begin = (ctx) => (void ctx.exec(...family(file)), born(file).then(then));
    sup.startChild({ id: 'service', start: begin, stop, shutdown: 10 }).catch(String);
    await born(file);
    await sup.stop({ timeout: 100 });
    t.strictSame(survivors(file), []);
  }
});

t.test('programs die with a host that is killed', async (t) => {
  const file = pidFile(t);
  const { child, printed } = startNode(t, [HOST, file]);
  await printed(/started/);
  t.equal(survivors(file).length, 5 * FAMILY_SIZE);
  child.kill('SIGKILL');
  t.ok(await until(() => survivors(file).length === 0));
});

t.test("a signal to the host's group reaches no program, and the host then ends by itself", async (t) => {
  const file = pidFile(t);
  const { child, printed, closed } = startNode(t, [HOST, file], { detached: true });
  await printed(/started/);
  process.kill(-child.pid, 'SIGINT');
  t.match(await closed, { code: 0, stdout: `alive: ${5 * FAMILY_SIZE}\n` });
  t.strictSame(survivors(file), []);
});
