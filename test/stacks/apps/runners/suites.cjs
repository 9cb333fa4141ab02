// The tests of a service, for any runner with Jest's API. `timers` is `jest` or `vi`.
const { exercise, EXPECTED } = require('./exercise.cjs');
const { resume, RESUMED } = require('./resume.cjs');

exports.workers = ({ test, expect, createSupervisor, tasks }) => {
  test('tasks run on real workers', async () => {
    expect(await exercise(await createSupervisor({ logger: false }), tasks)).toBe(EXPECTED);
  }, 60_000);
};

exports.journal = ({ test, expect, overtree, sqliteJournal, tasks: { price } }) => {
  test('a run in a journal is resumed', async () => {
    expect(await resume(overtree, (tasks) => sqliteJournal({ path: 'runs.db', tasks }), price)).toBe(RESUMED);
  }, 60_000);
};

/** The caller has mocked the rate to be 7. */
exports.mocks = ({ test, expect, createSupervisor, importTask, tasks, file }) => {
  test('mocks reach tasks in serial mode', async () => {
    const sup = await createSupervisor({ serial: true });
    expect((await sup.run(tasks.price, 10)).total).toBe(70);
    expect(await sup.run(importTask(file, { export: 'plain' }), 10)).toBe(70);
    await sup.stop();
  });
};

exports.fakeTimers = ({ test, expect, timers, createSupervisor, defineTask, tasks }) => {
  const next = (sup, type) => new Promise((resolve) => sup.on(type, resolve));

  test('workers run, time out and stop under fake timers', async () => {
    timers.useFakeTimers();
    expect(await exercise(await createSupervisor({ logger: false }), tasks)).toBe(EXPECTED);
  }, 60_000);

  test('advancing them drives a timeout, a backoff and a deadline', async () => {
    timers.useFakeTimers();
    const sup = await createSupervisor({ logger: false });
    const hang = defineTask({
      name: 'hang',
      timeout: '1h',
      deadline: '150m',
      retry: { attempts: 2, backoff: { initial: '1h', max: '1h', jitter: 0 } },
      run: (_, ctx) => new Promise((resolve) => ctx.signal.addEventListener('abort', resolve)),
    });
    const started = next(sup, 'task.start');
    const handle = sup.spawn(hang);
    await started;
    for (const event of ['task.retry', 'task.start']) {
      const heard = next(sup, event);
      await timers.advanceTimersByTimeAsync(60 * 60_000);
      await heard;
    }
    await timers.advanceTimersByTimeAsync(30 * 60_000);
    expect(await handle.outcome).toMatchObject({ status: 'timeout', attempts: 2 });
    expect((await handle.outcome).error.message).toMatch(/deadline/);

    timers.useRealTimers();
    expect((await sup.run(tasks.price, 10)).total).toBe(20);
    await sup.stop();
  }, 60_000);
};
