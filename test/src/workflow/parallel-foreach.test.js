import t from 'tap';
import { defineTask } from 'overtree';
import { workflowProgress } from 'overtree/workflow';
import { where } from '../../fixtures/tasks.js';
import { act } from '../../fixtures/workflow/tasks.js';
import { node, start, until } from '../../support/index.js';
import { call, fanOut, fixture, holder, load, modelServer, run, set } from './support.js';

const HOLD = { steps: [call('hold', '{{ inputs.item }}', 'got')] };
const ACT = { steps: [call('act', '{{ inputs.item }}', 'got')] };
const names = (count) => Array.from({ length: count }, (_, index) => `item ${index}`);

/** Starts a fan-out whose items wait to be released. */
async function held(t, items, step, options) {
  const hold = holder();
  const sup = await start(t, options);
  const handle = sup.spawn(await load(t, fanOut(HOLD, step), { tasks: [hold.task] }), { items });
  return { ...hold, sup, handle };
}

t.test('6. each item has its own state: changing it affects neither siblings nor the parent', async (t) => {
  const vandal = defineTask({ name: 'vandal', run: (given) => void given.list.push('by a task') });
  const flow = fanOut(
    {
      inputs: { item: { type: 'string' }, shared: { type: 'object' } },
      steps: [
        set('shared', '{{ inputs.shared }}'),
        set('shared.list', '{{ inputs.item }}', 'append'),
        call('vandal', '{{ inputs.shared }}'),
        call('vandal', '{{ this.shared }}'),
        set('pushed', "{{ inputs.shared.list.push('by an expression') }}"),
        set('given', '{{ inputs.shared.list }}'),
      ],
    },
    { inputs: { item: '{{ loop.item }}', shared: '{{ this.shared }}' } },
    { default_state: { shared: { list: ['parent'] } } },
  );
  const { results, ...parent } = await run(t, flow, { items: ['a', 'b'] }, { tasks: [vandal] });
  t.strictSame(parent, { shared: { list: ['parent'] } });
  t.strictSame(
    results.map(({ value }) => value),
    ['a', 'b'].map((item) => ({ shared: { list: ['parent', item] }, pushed: 2, given: ['parent'] })),
  );
});

t.test('7. max_parallel, 5 by default, holds, and every item runs', async (t) => {
  for (const [max_parallel, expected] of [
    [undefined, 5],
    [2, 2],
    [40, 40],
  ]) {
    const items = names(60);
    const { handle, waiting, seen, release } = await held(t, items, { max_parallel });
    // The first is released last: a slow item takes up one place, and holds back nothing.
    for (let left = items.length; left > 0; left--) {
      while (waiting.size < Math.min(left, expected)) await new Promise(setImmediate);
      release([...waiting.keys()].at(-1));
    }
    t.equal((await handle.result).results.filter(({ status }) => status === 'ok').length, 60);
    t.equal(seen.most, expected);
    t.strictSame(seen.calls.toSorted(), items.toSorted());
  }
});

t.test("8. each item's status can be read while the run goes on", async (t) => {
  const { handle, waiting, release } = await held(t, ['a', 'b', 'c', 'd'], { id: 'audit', max_parallel: 2 });
  const statuses = () => workflowProgress(handle)[0].statuses.join(' ');
  await until(() => waiting.size === 2);
  const early = workflowProgress(handle);
  t.strictSame(workflowProgress({ id: handle.id.slice(0, -1) }), []);

  release('b');
  await until(() => waiting.has('c'));
  t.equal(statuses(), 'running ok running pending');
  release('a', new Error('no'));
  await until(() => waiting.has('d'));
  t.equal(statuses(), 'error ok running running');
  t.strictSame(early, [
    { executionId: handle.id, step: 'audit', statuses: ['running', 'running', 'pending', 'pending'] },
  ]);

  release('c');
  release('d');
  const events = [];
  for await (const { name, data } of handle.events()) if (name === 'workflow.item') events.push(data);
  t.strictSame(events[0], { step: 'audit', index: 0, total: 4, item: 'a', status: 'running' });
  t.match(
    events.filter(({ index }) => index === 0),
    [{ status: 'running' }, { status: 'error', error: { message: 'no' } }],
  );
  t.equal(events.length, 8);
  t.strictSame(workflowProgress(handle), []);
});

t.test("9. results are gathered into the parent's state in item order", async (t) => {
  const { handle, waiting, release } = await held(t, ['a', 'b', 'c'], { store: 'out.list' });
  await until(() => waiting.size === 3);
  for (const [index, key] of [
    [2, 'c'],
    [0, 'a'],
    [1, 'b'],
  ]) {
    release(key);
    await until(() => workflowProgress(handle)[0]?.statuses[index] !== 'running');
  }
  const list = ['a', 'b', 'c'].map((item, index) => ({
    index,
    item,
    status: 'ok',
    value: { got: `held ${item}` },
  }));
  t.strictSame(await handle.result, { out: { list } });
  t.strictSame(await run(t, fanOut({ steps: [] }), { items: [] }), { results: [] });
});

t.test(
  '10. a timeout, a failure or a crash ends one item and no other, and errors are gathered with their items',
  async (t) => {
    // The timed part is in-process, so that a slow start of a thread cannot time out a good item.
    const endless = {
      type: 'while_loop',
      condition: "inputs.item === 'loop'",
      max_iterations: 1e6,
      steps: [],
    };
    const hold = holder();
    const stall = { type: 'conditional', condition: "inputs.item === 'stall'", then: [call('hold')] };
    const timed = fanOut({ steps: [endless, stall] }, { timeout_seconds: 1.5, max_parallel: 2 });
    const [limited, spun, faulty] = await Promise.all([
      run(t, timed, { items: ['loop', 'stall', 'late'] }, { tasks: [hold.task] }),
      run(t, fanOut(ACT, { timeout_seconds: 1.5 }), { items: ['spin'] }, { tasks: [act] }),
      run(t, fanOut(ACT), { items: ['a', 'throw', 'exit', 'b'] }, { tasks: [act] }),
    ]);

    const timeout = { status: 'timeout', error: { code: 'ERR_TASK_TIMEOUT' } };
    t.match(limited.results, [timeout, timeout, { item: 'late', status: 'ok' }]);
    t.equal(hold.waiting.size, 0);
    t.match(spun.results, [timeout]);
    t.match(faulty.results, [
      { status: 'ok', value: { got: 'did a' } },
      { item: 'throw' },
      { item: 'exit', status: 'error', error: { code: 'ERR_WORKER_CRASH' } },
      { status: 'ok', value: { got: 'did b' } },
    ]);
    const error = { name: 'Error', message: 'told to throw', code: 'E_TOLD' };
    t.strictSame(faulty.results[1], { index: 1, item: 'throw', status: 'error', error });
  },
);

t.test('timeout_seconds is 300 by default', async (t) => {
  const delays = [];
  const { setTimeout: original } = globalThis;
  t.intercept(globalThis, 'setTimeout', { value: (work, ms) => (delays.push(ms), original(work, ms)) });
  const { waiting, release, handle } = await held(t, ['a']);
  await until(() => waiting.size === 1);
  release('a');
  await handle.result;
  t.ok(
    delays.some((ms) => ms > 290_000 && ms <= 300_001),
    'a timer was set',
    { delays },
  );
});

t.test(
  "11. data passes from the parent's state to the item's inputs, and prompts are filled from the item's own state",
  async (t) => {
    const { model, requests } = await modelServer(t, ({ user }) => ({ content: `Re: ${user}` }));
    const flow = fanOut(
      {
        inputs: { item: { type: 'string' }, rules: { type: 'object' }, place: { type: 'string' } },
        default_state: { tone: 'dry' },
        state_schema: { computed: { loud: { from: 'inputs.item', transform: 'input.toUpperCase()' } } },
        instructions: 'You review {{ inputs.item }}.',
        prompt_template: '{{ this.loud }}, {{ inputs.place }}, {{ this.tone }}, {{ inputs.rules }}',
      },
      {
        inputs: {
          item: '{{ loop.item }}',
          rules: '{{ this.rules }}',
          place: '{{ loop.index + 1 }} of {{ loop.total }}',
        },
      },
      { default_state: { tone: 'warm', rules: { max: 3 } } },
    );
    const { results } = await run(t, flow, { items: ['a', '{{b}}'] }, { model });
    t.strictSame(
      results.map(({ value }) => value.text),
      ['Re: A, 1 of 2, dry, {"max":3}', 'Re: {{B}}, 2 of 2, dry, {"max":3}'],
    );
    t.strictSame(requests.map(({ system }) => system.split('\n')[0]).sort(), [
      'You review a.',
      'You review {{b}}.',
    ]);
  },
);

t.test('12. after success, failure or cancel, no context, timer, sandbox or listener is left', async (t) => {
  const { code, stdout, stderr } = await node(['--expose-gc', fixture('leftovers.js')]);
  t.equal(code, 0, stderr);
  const nothing = { contexts: 0, sandboxes: 0, timers: 0, listeners: 0, fanOuts: 0, calls: 0 };
  const reports = JSON.parse(stdout);
  t.strictSame(Object.keys(reports), ['ok', 'error', 'cancelled']);
  for (const [status, { during, after }] of Object.entries(reports)) {
    t.ok(
      Object.keys(nothing).every((kind) => during[kind] > 0),
      `the probes see a run that ends as ${status}`,
      { during },
    );
    t.strictSame(after, nothing, status);
  }
});

t.test(
  '13. in serial mode items run one at a time, under the same rules, and the final state is the same',
  async (t) => {
    const { model, requests } = await modelServer(t, ({ user }) => ({ content: `Re: ${user}` }));
    const { task: hold } = holder();
    const when = (item, then) => ({
      type: 'conditional',
      condition: `inputs.item === '${item}'`,
      then: [then],
    });
    const steps = [
      set('seen', '{{ inputs.item }}', 'append'),
      when('stall', call('hold')),
      when('endless', { type: 'while_loop', condition: true, max_iterations: 3, steps: [] }),
      when('bad', set('seen', '{{ inputs.item.a.b }}')),
    ];
    const summary = { type: 'agent_prompt', prompt: '{{ this.results.length }} items', store: 'summary' };
    const flow = fanOut(
      { default_state: { seen: [] }, steps },
      { timeout_seconds: 1.5 },
      { steps: [summary] },
    );
    const workflow = await load(t, flow, { tasks: [hold], model });

    const observe = async (serial) => {
      const sup = await start(t, { serial });
      let [running, most] = [0, 0];
      sup.on(
        'task.start',
        ({ execution }) => execution.name === 'each' && (most = Math.max(most, ++running)),
      );
      sup.on('task.end', ({ execution }) => execution.name === 'each' && running--);
      const state = await sup.run(workflow, { items: ['stall', 'a', 'endless', 'bad', 'b'] });
      return {
        state,
        most,
        hinted: requests.at(-1).system.includes('DO NOT create subtasks - execute all work in main thread'),
      };
    };
    const [parallel, serial] = [await observe(false), await observe(true)];
    t.strictSame(serial.state, parallel.state);
    t.match(serial.state.results, [
      { status: 'timeout' },
      { value: { seen: ['a'] } },
      { error: { code: 'ERR_LIMIT' } },
      { error: { code: 'ERR_WORKFLOW_STEP' } },
      { value: { seen: ['b'] } },
    ]);
    t.strictSame([serial.most, serial.hinted, parallel.most > 1, parallel.hinted], [1, true, true, false]);
  },
);

t.test('cancelling the run cancels the running items, and starts no other', async (t) => {
  const { handle, waiting, seen, sup } = await held(t, names(20), { max_parallel: 3 });
  await until(() => waiting.size === 3);
  handle.cancel();
  t.equal((await handle.outcome).status, 'cancelled');
  await sup.stop();
  t.strictSame([waiting.size, seen.calls.length], [0, 3]);
});

t.test(
  'the tasks that an item calls are placed as usual, which in serial mode is the main thread',
  async (t) => {
    const flow = fanOut(
      { steps: [call('where', undefined, 'at')] },
      {},
      { steps: [call('where', undefined, 'at')] },
    );
    const threads = async (serial) => {
      const { at, results } = await run(t, flow, { items: ['a'] }, { tasks: [where], serial });
      return [at.threadId > 0, results[0].value.at.threadId > 0];
    };
    t.strictSame(await threads(false), [false, true]);
    t.strictSame(await threads(true), [false, false]);
  },
);

t.test('a sub-agent task may fan out in turn, and runaway recursion stops at limits.maxDepth', async (t) => {
  const again = (items) => ({ ...fanOut({}).steps[0], items });
  const tree = fanOut({ steps: [again('[...inputs.item].slice(1).map((c) => c)')] });
  t.match((await run(t, tree, { items: ['abc'] })).results, [
    { value: { results: [{ item: 'b' }, { item: 'c' }] } },
  ]);

  let [result] = (await run(t, fanOut({ steps: [again(['x'])] }), { items: ['x'] })).results;
  for (let depth = 1; depth <= 8; depth++) [result] = result.value.results;
  t.match(result, { status: 'rejected', error: { code: 'ERR_LIMIT', message: /limits.maxDepth/ } });
});
