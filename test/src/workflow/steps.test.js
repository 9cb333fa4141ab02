import t from 'tap';
import { defineTask } from 'overtree';
import { echo, fail, nap } from '../../fixtures/tasks.js';
import { settle } from '../../support/clock.js';
import { failure, seen, start } from '../../support/index.js';
import { call, load, refused, run, set } from './support.js';

const giving = (value) => ({ tasks: [defineTask({ name: 'give', run: () => value })] });
const GIVE = { steps: [call('give', undefined, 'got')] };

t.test('task passes its input, templates filled at any depth, and stores the result', async (t) => {
  const input = {
    list: ['{{ 1 + 1 }}', 'n={{ 1 + 1 }}', '{{ undefined }}'],
    none: '{{ undefined }}',
    '{{ key }}': null,
  };
  const steps = [call('echo', input, 'a.b'), call('echo', undefined, 'nothing'), call('echo', 1)];
  t.strictSame(await run(t, { steps }, undefined, { tasks: [echo] }), {
    a: { b: { list: [2, 'n=2', null], '{{ key }}': null } },
    nothing: null,
  });
});

t.test("a task's error ends the run intact, and names its step", async (t) => {
  const text = 'name: flow\nsteps:\n  - { type: task, task: fail }\n  - { type: task, task: nap }\n';
  const error = await failure(run(t, text, {}, { tasks: [fail, nap] }));
  t.match(error, { code: 'E_PURPOSE', message: /^failed on purpose$/, step: /flow\.yaml:3:5$/ });

  const slow = { steps: [{ ...call('nap', 60_000), timeout_seconds: 0.01 }] };
  t.match(await failure(run(t, slow, {}, { tasks: [nap], serial: true })), { code: 'ERR_TASK_TIMEOUT' });
});

t.test('a result is stored as JSON data, and what JSON would lose is refused with its path', async (t) => {
  class Point {
    x = 1;
  }
  const value = {
    at: new Date(0),
    point: new Point(),
    gone: undefined,
    zero: -0,
    error: new RangeError('far'),
  };
  t.strictSame((await run(t, GIVE, {}, giving(value))).got, {
    at: '1970-01-01T00:00:00.000Z',
    point: { x: 1 },
    zero: 0,
    error: { name: 'RangeError', message: 'far' },
  });
  for (const bad of [new Map(), new Set(), 1n, NaN, Infinity, () => {}, /x/, new Uint8Array(1)]) {
    const error = await failure(run(t, GIVE, {}, giving({ list: [bad] })));
    t.match(error, {
      code: 'ERR_WORKFLOW_STEP',
      line: 4,
      message: /this\.got\.list\[0\] is .* not JSON data/s,
    });
  }
  const loop = {};
  loop.self = loop;
  t.match(await failure(run(t, GIVE, {}, giving(loop))), { code: 'ERR_LIMIT', message: /contains itself/ });
});

t.test('state_update sets, appends, merges and increments, making what is missing', async (t) => {
  const steps = [
    set('a.b[0].c', 1),
    set('list', [1], 'append'),
    set('this.list', 2, 'append'),
    set('map', { x: 1, y: 1 }, 'merge'),
    set('map', "{{ { ['y' + '']: 2 } }}", 'merge'),
    set('count', 2, 'increment'),
    set('count', -0.5, 'increment'),
    set('größe.with-dash', null),
  ];
  t.strictSame(await run(t, { steps }), {
    a: { b: [{ c: 1 }] },
    list: [[1], 2],
    map: { x: 1, y: 2 },
    count: 1.5,
    größe: { 'with-dash': null },
  });
});

t.test('state_update refuses a value of the wrong kind', async (t) => {
  const cases = [
    [set('text', 1, 'append'), '"append" needs an array, and this.text is a string'],
    [set('list', {}, 'merge'), '"merge" needs an object, and this.list is an array'],
    [set('fresh', '1', 'increment'), '"increment" needs a number, and the value is a string'],
    [set('text.a', 1), 'this.text.a cannot be set: this.text is a string'],
    [set('list.length', 9), 'this.list.length cannot be set: this.list is an array of 0'],
    [set('list[4000000000]', 1), 'cannot be set: this.list is an array of 0'],
  ];
  for (const [step, message] of cases) {
    const error = await failure(run(t, { default_state: { text: 'x', list: [] }, steps: [step] }));
    t.match(error, { code: 'ERR_WORKFLOW_STEP', message, line: 4, column: 5 });
  }
});

t.test('a state path cannot reach a prototype, and neither can a key in the data', async (t) => {
  for (const path of ['__proto__.x', 'a.constructor.prototype.x', 'a[0].__proto__', 'this.prototype'])
    await refused(t, { steps: [set(path, 1)] }, /A path cannot go through/);
  await refused(t, { steps: [set('a["__proto__"]', 1)] }, /is not a path/);
  await refused(t, { steps: [set('{{ 1 }}', 1)] }, /cannot be a template/);
  await refused(t, { steps: [set('inputs.a', 1)] }, /Inputs cannot be changed/);

  const hostile = JSON.parse('{ "__proto__": { "polluted": true } }');
  const steps = [
    set('a', hostile, 'merge'),
    set('b', '{{ inputs.given }}', 'merge'),
    set('toString.polluted', 1),
  ];
  const state = await run(
    t,
    { inputs: { given: { type: 'object' } }, default_state: hostile, steps },
    { given: hostile },
  );
  for (const holder of [state, state.a, state.b]) {
    t.equal(Object.getPrototypeOf(holder), Object.prototype);
    t.ok(Object.hasOwn(holder, '__proto__'));
  }
  t.strictSame([{}.polluted, {}.toString.polluted], [undefined, undefined]);
});

t.test("conditional goes by JavaScript's truth, with or without braces", async (t) => {
  const cases = {
    'this.n > 1': 'yes',
    '{{ this.n > 2 }}': 'no',
    'this.n': 'yes',
    NaN: 'no',
    '[]': 'yes',
    false: 'no',
  };
  const steps = Object.keys(cases).map((condition) => ({
    type: 'conditional',
    condition,
    then: [set('said', 'yes', 'append')],
    else: [set('said', 'no', 'append')],
  }));
  t.strictSame((await run(t, { default_state: { n: 2 }, steps })).said, Object.values(cases));
  await refused(
    t,
    { steps: [{ type: 'conditional', condition: '{{ 1 }} > 2', then: [] }] },
    /must be one expression/,
  );
});

t.test('foreach walks the list as it was, and a nested loop sees the outer one', async (t) => {
  const note = set('list', '{{ loop.parent.item }}{{ loop.index }}/{{ loop.parent.total }}', 'append');
  const inner = { type: 'while_loop', condition: 'loop.index <= loop.parent.index', steps: [note] };
  const flow = {
    default_state: { list: ['a', 'b'] },
    steps: [{ type: 'foreach', items: 'this.list', steps: [inner] }],
  };
  t.strictSame((await run(t, flow)).list, ['a', 'b', 'a0/2', 'b0/2', 'b1/2']);

  const over = (items) => failure(run(t, { steps: [{ type: 'foreach', items, steps: [] }] }));
  t.match(await over("'abc'"), { code: 'ERR_WORKFLOW_STEP', message: /items must be an array; got 'abc'/ });
  const many = {
    inputs: { all: { type: 'array' } },
    steps: [{ type: 'foreach', items: 'inputs.all', steps: [] }],
  };
  const error = await failure(run(t, many, { all: new Array(1_000_001).fill(0) }));
  t.match(error, { code: 'ERR_LIMIT', message: /1000001 items are over the limit of 1000000/ });
});

t.test('while_loop may use all of max_iterations, 1000 by default, and fails past it', async (t) => {
  const upTo = (n, max_iterations) => ({
    default_state: { n: 0 },
    steps: [
      { type: 'while_loop', condition: `this.n < ${n}`, max_iterations, steps: [set('n', 1, 'increment')] },
    ],
  });
  t.strictSame(await run(t, upTo(1000)), { n: 1000 });
  t.match(await failure(run(t, upTo(1001))), {
    code: 'ERR_LIMIT',
    message: /after 1000 passes.* raise max_iterations/,
  });
  t.match(await failure(run(t, upTo(3, 2))), { code: 'ERR_LIMIT', message: /after 2 passes/ });
  await refused(t, upTo(1, 1_000_001), /"max_iterations" must be 1000000 or less/);
});

t.test('loops that never wait still let a timer cancel the run', async (t) => {
  const sup = await start(t);
  const million = (steps) => ({
    type: 'while_loop',
    condition: 'loop.index < 1e6',
    max_iterations: 1e6,
    steps,
  });
  const plain = (steps) => ({ type: 'foreach', items: 'inputs.all', steps });
  for (const loop of [million, plain]) {
    const steps = [loop([{ type: 'user_message', message: 'looping' }, loop([])])];
    const workflow = await load(t, { inputs: { all: { type: 'array' } }, steps });
    const handle = sup.spawn(workflow, { all: new Array(100_000).fill(0) });
    await seen(handle, 'workflow.message');
    setTimeout(handle.cancel);
    t.equal((await handle.outcome).status, 'cancelled');
  }
});

t.test('a cancelled run stops between two expressions of one step', async (t) => {
  const sup = await start(t);
  const slow = '{{ (() => { for (const end = Date.now() + 100; Date.now() < end; ); return 1; })() }}';
  // The message is an expression, so that the engine has loaded by the time it is seen.
  const steps = [{ type: 'user_message', message: '{{ "go" }}' }, set('text', slow.repeat(5000))];
  const handle = sup.spawn(await load(t, { steps }), {}, { grace: Infinity });
  await seen(handle, 'workflow.message');
  // Nothing is announced from inside a step, but the run pauses for at most one turn at a time.
  await settle();
  handle.cancel();
  t.equal((await handle.outcome).status, 'cancelled');
  await t.resolves(sup.stop({ timeout: Infinity }), 'none of its code is still running');
});

t.test('user_message is an event', async (t) => {
  const sup = await start(t);
  const handle = sup.spawn(await load(t, { steps: [{ type: 'user_message', message: '{{ 6 * 7 }}' }] }));
  t.strictSame((await seen(handle, 'workflow.message')).data, { message: '42' });
});

t.test('a state that keeps growing stops at its limit', async (t) => {
  const forever = (step) => ({ type: 'while_loop', condition: true, steps: [step] });
  const grow = (step, text) =>
    failure(
      run(
        t,
        { inputs: { text: { type: 'string' } }, steps: [set('x', '{{ inputs.text }}'), forever(step)] },
        { text },
      ),
    );
  const big = 'x'.repeat(10_000_000);
  t.match(await grow(set('all', '{{ this.x }}', 'append'), big), {
    code: 'ERR_LIMIT',
    message: /state is over the limit of 256 MiB/,
  });
  t.match(await grow(set('x', '{{ this.x }}{{ this.x }}'), big), {
    code: 'ERR_LIMIT',
    message: /over the limit of 256 MiB/,
  });
  t.match(await grow(set('x', ['{{ this.x }}']), ''), {
    code: 'ERR_LIMIT',
    message: /deeper than 100 levels/,
  });
  t.match(
    await grow(set('x', '{{ inputs.text }}'), big),
    { message: /after 1000 passes/ },
    'what is replaced no longer counts',
  );
});
