import t from 'tap';
import { RUNTIME } from '#dist/src/runtime/keys.js';
import { deaf, echo, flaky } from '../../../fixtures/tasks.js';
import { next, on, seen, start } from '../../../support/index.js';

/** A supervisor whose calls pass one more stage, which lets them in one at a time. */
async function withTurns(t, options = on('thread', { size: 2 })) {
  const sup = await start(t, options);
  const { admission } = sup[RUNTIME];
  const line = [];
  const heard = [];
  const stage = {
    enter: (call) => line.push(call) === 1 || 'parked',
    settled: (call, { status }) => heard.push(`${call.name} ${status}`),
    released(call) {
      heard.push(`${call.name} released`);
      const wasFirst = line[0] === call;
      line.splice(line.indexOf(call), 1);
      if (wasFirst) line[0]?.proceed();
    },
  };
  const usual = admission.stagesFor.bind(admission);
  admission.stagesFor = (...call) => [...usual(...call), stage];
  return { sup, line, heard };
}

t.test(
  'a parked call is queued with a snapshot of its input, and starts when the code ahead has stopped',
  async (t) => {
    const { sup, heard } = await withTurns(t);
    const ahead = sup.spawn(deaf, undefined, { grace: 1 });
    await seen(ahead, 'waiting');
    const box = { n: 1 };
    const parked = sup.spawn(echo, box);
    box.n = 2;
    t.has([parked.status, sup.health().tasks], ['queued', { queued: 1, running: 1 }]);
    const order = [];
    sup.on('task.start', () => order.push([...heard]));
    ahead.cancel();
    t.strictSame(heard, ['deaf cancelled'], 'its place is kept through its grace');
    t.strictSame([await parked.result, order], [{ n: 1 }, [['deaf cancelled', 'deaf released']]]);
  },
);

t.test('a signal, a deadline and a cancel each take a parked call out of its stage', async (t) => {
  const { sup, line } = await withTurns(t);
  const ahead = sup.spawn(deaf, undefined, { grace: 1 });
  const controller = new AbortController();
  const parked = [{ signal: controller.signal }, { deadline: 1 }, {}].map((options) =>
    sup.spawn(echo, 1, options),
  );
  controller.abort();
  parked[2].cancel();
  t.has(await sup.collect(parked), [
    { status: 'cancelled', attempts: 0 },
    { status: 'timeout', attempts: 0 },
    { status: 'cancelled', attempts: 0 },
  ]);
  t.equal(line.length, 1);
  ahead.cancel();
});

t.test('stop() drains parked calls', async (t) => {
  const { sup } = await withTurns(t);
  const calls = [1, 2, 3].map((n) => sup.run(echo, n));
  await sup.stop();
  t.strictSame(await Promise.all(calls), [1, 2, 3]);
});

t.test('a stage hears nothing of a call that an earlier one refused, or of a retry', async (t) => {
  const { sup, heard } = await withTurns(t);
  const retried = next(sup, 'task.retry');
  await sup.run(flaky, { until: 2 }, { retry: { attempts: 2, backoff: { initial: 1 } } });
  await retried;
  await sup.stop();
  await t.rejects(sup.run(echo), { code: 'ERR_STOPPED' });
  t.strictSame(heard, ['flaky ok', 'flaky released']);
});
