// These hold up the host's thread, so no other test may run beside them.
import { streamed } from 'overtree';
import t from 'tap';
import { code, gather, numbers, script, TIMEOUT } from '../../fixtures/streams.js';
import { memoryLogger, on, PLACES, start } from '../../support/index.js';

const hold = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

t.test('timeout does not count the time for which a reader or a source holds the thread', async (t) => {
  const sup = await start(t, { defaults: { timeout: TIMEOUT } });
  const read = async (isolation, holds) => {
    let count = 0;
    for await (const item of sup.stream(numbers, { count: 3000 }, { isolation }))
      if (++count && holds && item === 1500) hold(TIMEOUT + 200);
    return count;
  };
  // The others wait for their readers meanwhile.
  t.strictSame(await Promise.all(PLACES.map((place) => read(place, place === 'inline'))), [3000, 3000, 3000]);

  function* source() {
    yield hold(TIMEOUT + 200);
  }
  t.strictSame(await sup.run(gather, streamed(source()), { isolation: 'inline' }), { items: ['timed-out'] });
});

t.test('a stream that spins and keeps the host behind with its log still times out', async (t) => {
  let over = false;
  const sup = await start(t, { ...on('thread'), logger: { ...memoryLogger(), warn: () => over || hold(1) } });
  const flood = async function* (_, { ctx }) {
    yield 1;
    for (;;) ctx.log.warn('again');
  };
  const { error } = await sup.stream(script, code(flood), { timeout: 200, grace: 0 }).outcome;
  over = true;
  t.match(error, { code: 'ERR_TASK_TIMEOUT', timeout: 200 });
});
