import t from 'tap';
import { prolific, watcher } from '../../../fixtures/local-children.js';
import { code, script } from '../../../fixtures/tasks.js';
import { next, seen, start, WORKERS } from '../../../support/index.js';

const CHILDREN = ['withModule', 'withoutModule'];

for (const isolation of WORKERS) {
  t.test(`${isolation}: a child in its parent's worker sends no value to the host`, async (t) => {
    const sup = await start(t);
    sup.on('task.start', () => {});
    for (const child of CHILDREN) {
      t.strictSame(await sup.run(watcher, { child }, { isolation }), { same: true, reads: 0 }, child);
      t.strictSame(await sup.run(watcher, { child, handle: true }, { isolation }), { same: true, reads: 0 });
    }
    const cheap = { timeout: '1m', hints: { cpuMs: 1 } };
    t.strictSame(await sup.run(watcher, { child: 'withModule', options: cheap }, { isolation }), {
      same: true,
      reads: 0,
    });
    t.has(sup.health().tasks.byName, { withModule: { ok: 3 }, withoutModule: { ok: 2 } });
  });

  t.test(`${isolation}: its result goes to a listener, and to a handle on an ancestor`, async (t) => {
    const sup = await start(t);
    for (const child of CHILDREN) {
      const ends = [seen(sup.spawn(watcher, { child }, { isolation }), 'task.end')];
      await ends[0];
      ends.push(next(sup, 'task.end', ({ execution }) => execution.name === child));
      t.strictSame(await sup.run(watcher, { child }, { isolation }), { same: true, reads: 1 });
      for (const { outcome } of await Promise.all(ends)) t.strictSame(outcome.value, { rows: [1, 2] });
    }
  });

  t.test(`${isolation}: a child that the classifier moves still gets its input`, async (t) => {
    const moved = { same: false, reads: 1 };
    for (const [supervisor, options] of [
      [{}, { timeout: '1m' }],
      [{}, { hints: { cpuMs: 50 } }],
      [{ defaults: { deadline: '1m' } }, {}],
      [{ defaults: { hints: { tools: 9 } } }, {}],
      [{ defaults: { isolation } }, {}],
      [{ classify: { depth: 1 } }, {}],
      [{ classify: (_, { input }) => (input.rows ? 'inline' : undefined) }, {}],
    ]) {
      const sup = await start(t, supervisor);
      t.strictSame(await sup.run(watcher, { child: 'withModule', options }, { isolation }), moved);
      await sup.stop();
    }
  });
}

t.test('a child that only the host can classify stays if it is simple', async (t) => {
  for (const classify of [() => undefined, { adaptive: true }]) {
    const sup = await start(t, { classify });
    t.strictSame(await sup.run(watcher, { child: 'withModule' }, { isolation: 'thread' }), {
      same: true,
      reads: 1,
    });
  }
});

t.test('a result that passes through the host unopened is refused where it cannot go', async (t) => {
  const sup = await start(t);
  const body = (ctx, { script, code }) =>
    ctx.run(
      script,
      code(() => ({ memory: new SharedArrayBuffer(8) })),
      { isolation: 'thread' },
    );
  await t.rejects(sup.run(script, code(body), { isolation: 'process' }), {
    code: 'ERR_NOT_CLONEABLE',
    path: 'result.memory',
  });
});

t.test('a worker may define any number of tasks', async (t) => {
  const sup = await start(t);
  const names = Array.from({ length: 300 }, (_, n) => `task ${n}`);
  t.strictSame(await sup.run(prolific, 300, { isolation: 'thread' }), [...names, ...names]);
});
