import t from 'tap';
import { Inspector } from '#dist/workers/pool/worker/inspector.js';

/** A worker whose inspector gives what `answer` returns for the nth request, if anything. */
function inspected(answer) {
  const asked = [];
  const inspect = (receive) => ({
    send({ id, method }) {
      const reply = answer(asked.push(method));
      if (reply) receive({ id, ...reply });
    },
    close() {},
  });
  return { asked, inspector: new Inspector('process-1', { inspect }, (answered) => answered()) };
}

t.test('a profile is made although its first request is lost', async (t) => {
  const { inspector, asked } = inspected((nth) => nth > 1 && { result: { profile: 'made' } });
  t.equal(await inspector.profile(1), 'made');
  t.strictSame(asked.slice(0, 3), ['Profiler.enable', 'Profiler.enable', 'Profiler.start']);
});

t.test('a request that is refused is not made again', async (t) => {
  const { inspector, asked } = inspected(() => ({ error: { message: 'forbidden' } }));
  await t.rejects(inspector.profile(1), { code: 'ERR_NOT_INSPECTABLE', message: /forbidden/ });
  t.strictSame(asked, ['Profiler.enable']);
});
