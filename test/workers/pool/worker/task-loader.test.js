// Tasks and workers that will not load.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { importTask } from 'overtree';
import t from 'tap';
import { doomed } from '../../../fixtures/modules/resourceful.js';
import { reveal } from '../../../fixtures/modules/unexported.js';
import { add, gate } from '../../../fixtures/tasks.js';
import { settle } from '../../../support/clock.js';
import { next, on, start, tempDir, until, WORKERS } from '../../../support/index.js';

const troubled = importTask(new URL('../../../fixtures/modules/troubled.js', import.meta.url));

/** A thread for `doomed`. `settingUp` waits for its setup to begin, and `doom` makes that setup exit. */
async function withDoom(t, pool) {
  const dir = tempDir(t);
  const env = { JOURNAL: join(dir, 'journal'), DOOM: join(dir, 'doom') };
  return {
    sup: await start(t, on('thread', { env, ...pool })),
    settingUp: () => until(() => readFileSync(env.JOURNAL, { flag: 'a+' }).length),
    doom: () => writeFileSync(env.DOOM, ''),
  };
}

async function withTrouble(t, place, TROUBLE, pool) {
  const IMPORTS = join(tempDir(t), 'imports');
  const sup = await start(t, on(place, { env: { TROUBLE, IMPORTS }, ...pool }));
  return { sup, imports: () => readFileSync(IMPORTS, { flag: 'a+' }).length };
}

for (const place of WORKERS) {
  t.test(`${place}: a module that throws at import once fails one call, with the cause`, async (t) => {
    const { sup } = await withTrouble(t, place, 'once');
    t.match(await sup.spawn(troubled).outcome, {
      status: 'crashed',
      error: { code: 'ERR_WORKER_START', cause: { message: 'bad import' } },
    });
    t.equal(await sup.run(troubled), 'loaded');
  });

  t.test(
    `${place}: a module that always throws fails only its own calls, without a storm of workers`,
    async (t) => {
      const { sup, imports } = await withTrouble(t, place, 'always');
      const outcomes = await sup.collect([
        ...Array.from({ length: 200 }, () => sup.spawn(troubled)),
        sup.spawn(add, [1, 2]),
      ]);
      t.equal(outcomes.pop().value, 3);
      t.ok(
        outcomes.every(
          ({ error }) => error.code === 'ERR_WORKER_START' && error.cause.message === 'bad import',
        ),
      );
      t.ok(imports() <= 5, `${imports()} imports`);
    },
  );

  t.test(`${place}: a module that exits, or starts a supervisor, at import says so`, async (t) => {
    const cases = {
      exit: /exited with code 5/,
      supervisor: /createSupervisor\(\) was called in a worker.*module that starts nothing/,
    };
    for (const [trouble, message] of Object.entries(cases)) {
      const { sup, imports } = await withTrouble(t, place, trouble);
      await t.rejects(sup.run(troubled), { code: 'ERR_WORKER_START', message });
      t.equal(imports(), 1);
    }
  });

  t.test(`${place}: a module whose leftovers spoil every worker gets a bounded number of them`, async (t) => {
    const { sup, imports } = await withTrouble(t, place, 'stray');
    const { status, error } = await sup.spawn(troubled).outcome;
    t.ok(status === 'ok' || /JSON/.test(error.message), status);
    t.ok(imports() <= 5);
  });

  t.test(`${place}: a module that never finishes loading fails at startTimeout`, async (t) => {
    await Promise.all(
      ['hang', 'spin'].map(async (trouble) => {
        const { sup } = await withTrouble(t, place, trouble, { startTimeout: '3s' });
        const gone = next(sup, 'worker.exit');
        await t.rejects(sup.run(troubled), {
          code: 'ERR_WORKER_START',
          message: /not ready within 3s. Raise pools.\w+.startTimeout/,
        });
        await gone;
      }),
    );
  });

  t.test(`${place}: stop() returns while a module is still loading`, async (t) => {
    const { sup, imports } = await withTrouble(t, place, 'spin');
    const handle = sup.spawn(troubled);
    await until(imports);
    await sup.stop({ timeout: 50 });
    t.equal(handle.status, 'cancelled');
  });

  t.test(`${place}: a task that is not exported, or a missing export, says how to fix it`, async (t) => {
    const sup = await start(t, on(place));
    await t.rejects(sup.run(reveal()), {
      code: 'ERR_WORKER_START',
      message: /not exported from .*unexported.js. Add "export"/,
    });
    const misnamed = importTask(new URL('../../../fixtures/modules/unexported.js', import.meta.url), {
      export: 'hide',
    });
    await t.rejects(sup.run(misnamed), {
      code: 'ERR_WORKER_START',
      message: /exports no function named "hide". It exports: reveal/,
    });
  });

  t.test(
    `${place}: while workers cannot start, tasks fail fast and health says why; then the pool recovers`,
    async (t) => {
      t.capture(process.stderr, 'write', () => true);
      const preload = join(tempDir(t), 'preload.cjs');
      const sup = await start(t, on(place, { size: 2, execArgv: ['--require', preload] }));
      let failures = 0;
      sup.on('worker.exit', ({ reason }) => (failures += reason === 'start_failed'));
      for (let i = 0; i < 20; i++)
        await t.rejects(sup.run(add, [1, 2]), {
          code: 'ERR_WORKER_START',
          message: /cannot start one.*Cannot find module/,
        });
      t.ok(failures <= 6, `${failures} workers were tried`);
      t.match(sup.health(), { status: 'degraded', reasons: [/cannot start workers/] });
      writeFileSync(preload, '');
      await until(() => sup.health().status === 'ok');
      t.equal(await sup.run(add, [1, 2]), 3);
    },
  );
}

t.test('a flag that a thread refuses is named', async (t) => {
  const sup = await start(t, on('thread', { execArgv: ['--max-old-space-size=100'] }));
  await t.rejects(sup.run(add, [1, 2]), { code: 'ERR_WORKER_START', message: /execArgv/ });
});

t.test(
  "a setup that goes wrong after its caller has left is not taken for the next task's fault",
  async (t) => {
    const { sup, settingUp, doom } = await withDoom(t);
    const loaded = sup.spawn(gate);
    loaded.send();
    await loaded.result;
    const left = sup.spawn(doomed);
    await settingUp();
    left.cancel();
    const exited = next(sup, 'worker.exit');
    const following = sup.spawn(gate);
    await settle();
    doom();
    await exited;
    following.send('unharmed');
    t.equal(await following.result, 'unharmed');
  },
);

t.test('on a shared worker, a setup that exits fails no other task that was to load there', async (t) => {
  const { sup, settingUp, doom } = await withDoom(t, { concurrency: 4 });
  const handles = [sup.spawn(doomed), sup.spawn(add, [1, 2])];
  await settingUp();
  doom();
  t.match(await sup.collect(handles), [{ error: { code: 'ERR_WORKER_START' } }, { value: 3 }]);
});
