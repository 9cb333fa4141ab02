import { defineTask } from 'overtree';
import t from 'tap';
import { call, fanOut, run, set } from './support.js';

const items = Array.from({ length: 100 }, (_, index) => String(index));
const flow = (rest) => fanOut({ steps: [call('large', undefined, 'text')] }, { max_parallel: 1 }, rest);

function large(mib) {
  const calls = [];
  return {
    calls,
    tasks: [defineTask({ name: 'large', run: () => (calls.push(1), 'a'.repeat(mib * 2 ** 20)) })],
  };
}

t.test('a fan-out stops as soon as its results pass the limit of a value', async (t) => {
  const { calls, tasks } = large(32);
  await t.rejects(run(t, flow(), { items }, { tasks }), {
    code: 'ERR_LIMIT',
    message: /this.results is over/,
  });
  t.ok(calls.length < 12, `${calls.length} items ran`);
});

t.test('stored results count towards the limit of the state', async (t) => {
  const { tasks } = large(90);
  const steps = [set('again', '{{ this.results }}')];
  await t.rejects(run(t, flow({ steps }), { items: ['a', 'b'] }, { tasks }), {
    message: /The state is over/,
  });
});
