import t from 'tap';
import { defineTask } from 'overtree';
import { partialResult, workflowProgress } from 'overtree/workflow';
import { evaluateNow } from '#dist/src/workflow/sandbox/shared-engine.js';
import { inspectJournal } from '#dist/src/journal/contract.js';
import { sqliteJournal as internalJournal } from '#dist/src/journal/index.js';
import { MCP_SERVER } from '../../fixtures/agents/agents.js';
import { becomes, host, scratch, sqliteAt } from '../../fixtures/journal/support.js';
import { failure, next, until } from '../../support/index.js';
import {
  call,
  fanOut,
  holder,
  load,
  modelServer,
  run,
  save,
  script,
  set,
  when,
} from '../workflow/support.js';

const wait = (seconds) => ({ type: 'wait', seconds });
const say = (message) => ({ type: 'user_message', message });
const usage = { prompt_tokens: 400, completion_tokens: 600, total_tokens: 1000 };

/** `echo` keeps its inputs in `calls`, and fails for those in `refused`. `gate` waits for the signal "go". */
function helpers() {
  const [calls, refused] = [[], new Set()];
  const echo = defineTask({
    name: 'echo',
    run(input) {
      calls.push(input);
      if (refused.has(input)) throw Object.assign(new Error(`no ${input}`), { code: 'E_NO' });
      return input;
    },
  });
  const gate = defineTask({ name: 'gate', run: (_, ctx) => ctx.waitFor('go') });
  return { calls, refused, tasks: [echo, gate] };
}

/** Starts the run "r", and keeps the data of its events by name. */
async function begin(t, file, input, options, at = sqliteAt(t)) {
  const workflow = await load(t, file, options);
  const sup = await host(t, at, [workflow]);
  const heard = { 'workflow.item': [], 'workflow.message': [] };
  sup.on('task.event', ({ name, data }) => heard[name]?.push(data));
  return { sup, at, heard, handle: await sup.runs.start(workflow, input, { runId: 'r' }) };
}

/** Opens the gate once the run has left to wait at it, which makes it replay. */
async function go({ sup, handle }) {
  await becomes(sup, 'r', 'waiting');
  await handle.signal('go');
}

async function recordsOf(at) {
  const journal = await inspectJournal(internalJournal(at));
  const { children } = await journal.show('r');
  await Promise.all(children.map(async (child) => (child.value = await child.read())));
  await journal.close();
  return children;
}

t.test('a wait keeps its time across a restart', async (t) => {
  const file = { steps: [wait(3600)] };
  const first = await begin(t, file);
  const { wakeAt, startedAt } = await becomes(first.sup, 'r', 'waiting');
  t.ok(wakeAt - startedAt >= 3_600_000);
  await first.sup.stop();
  const { sup, handle } = await begin(t, file, undefined, undefined, first.at);
  await handle.signal('only to wake it');
  t.equal((await becomes(sup, 'r', 'waiting')).wakeAt, wakeAt);
});

t.test('a retry that skips a handler does not take its wait for a later one', async (t) => {
  const { tasks, refused } = helpers();
  refused.add('a');
  const steps = [{ ...call('echo', 'a'), on_error: [wait(0), call('echo', 'a')] }, wait(3600)];
  const { sup, handle } = await begin(t, { steps }, {}, { tasks });
  await t.rejects(handle.result, { code: 'E_NO' });
  refused.clear();
  const retried = await sup.runs.retry('r');
  t.match(await Promise.race([retried.outcome, becomes(sup, 'r', 'waiting')]), { status: 'waiting' });
  await retried.cancel();
});

const IMPURE = [
  'Date.now()',
  'new Date().toISOString()',
  'Date() + Math.random()',
  'new (new Date(0).constructor)().getTime()',
  "Math['ran' + 'dom']()",
  '[Math.random(), Math.random()]',
  '(() => { try { return Math.random() } catch { return 7 } })()',
];

t.test('the clock and random numbers are the same in a replay, and only they cost a record', async (t) => {
  const { tasks, calls } = helpers();
  const file = {
    default_state: { n: 1 },
    state_schema: { computed: { lucky: { from: 'this.n', transform: 'input + Math.random()' } } },
    steps: [
      set('pure', '{{ new Date(5).getTime() + Date.UTC(1970) + Math.max(1, 2) }}'),
      ...IMPURE.map((source) => set('values', `{{ ${source} }}`, 'append')),
      call('echo', ['{{ this.values }}', '{{ this.lucky }}']),
      call('gate'),
    ],
  };
  const before = Date.now();
  const begun = await begin(t, file, {}, { tasks });
  await go(begun);
  const { values, lucky, pure } = await begun.handle.result;
  t.strictSame(calls, [[values, lucky]]);
  t.equal(pure, 7);
  t.ok(values[0] >= before && values[0] <= Date.now());
  const numbers = values.slice(4).flat();
  t.ok(new Set(numbers).size === 4 && numbers.every((each) => each >= 0 && each < 1), String(numbers));
  const records = (await recordsOf(begun.at)).filter(({ name }) => name === 'expression');
  t.equal(records.length, IMPURE.length + 1);
});

t.test('Date and Math.random are as usual outside a run', async (t) => {
  const checks = [
    'new Date() instanceof Date && new Date(0).constructor === Date',
    "Date.name === 'Date' && Date.length === 7 && typeof Date() === 'string'",
    'new (class extends Date { one() { return 1 } })().one() === 1',
    'Object.isFrozen(Date) && Object.isFrozen(Date.now) && Math.random() !== Math.random()',
    "(t => { while (Date.now() === t); return typeof performance === 'undefined' })(Date.now())",
  ];
  const state = await run(t, { steps: checks.map((check) => set('held', `{{ ${check} }}`, 'append')) });
  t.strictSame(state, { held: checks.map(() => true) });
});

t.test('after a retry, an expression has its old random number and the new state', async (t) => {
  const { tasks, calls, refused } = helpers();
  refused.add('a').add('stop');
  const steps = [
    { ...call('echo', 'a', 'got'), on_error: [set('got', 'fallback')] },
    call('echo', '{{ [this.got, Math.random()] }}'),
    call('echo', 'stop'),
  ];
  const { sup, handle } = await begin(t, { steps }, {}, { tasks });
  await handle.outcome;
  refused.clear();
  await (
    await sup.runs.retry('r')
  ).result;
  const [, number] = calls[1];
  t.strictSame(calls, ['a', ['fallback', number], 'stop', 'a', ['a', number], 'stop']);
});

t.test('after an edit of the file, each item has the result of its own inputs', async (t) => {
  const { tasks, calls, refused } = helpers();
  const over = (items) =>
    fanOut(
      { steps: [call('echo', '{{ inputs.item }}', 'got')] },
      { items },
      { steps: [call('echo', 'end')] },
    );
  refused.add('end');
  const first = await begin(t, over(['a', 'b']), { items: [] }, { tasks });
  await first.handle.outcome;
  await first.sup.stop();
  refused.clear();
  const { sup } = await begin(t, over(['new', 'b', 'a']), { items: [] }, { tasks }, first.at);
  const { results } = await (await sup.runs.retry('r')).result;
  t.strictSame(
    results.map(({ item, value }) => `${item} ${value.got}`),
    ['new new', 'b b', 'a a'],
  );
  t.strictSame(calls, ['a', 'b', 'end', 'new', 'end']);
});

t.test('replayed items have the results, handlers and events that they have outside a run', async (t) => {
  const { tasks, calls, refused } = helpers();
  refused.add('bad');
  const input = { items: ['good', 'bad', 7, null, 'good'] };
  const step = {
    inputs: { item: '{{ loop.item.valueOf() }}' },
    on_error: [set('handled', '{{ [loop.index, error.name, error.code] }}', 'append')],
  };
  const file = (...steps) => fanOut({ steps: [call('echo', '{{ inputs.item }}', 'got')] }, step, { steps });
  const begun = await begin(t, file(call('gate')), input, { tasks });
  await go(begun);
  const state = await begun.handle.result;
  t.strictSame(calls.toSorted(), ['bad', 'good', 'good']);
  const withoutPaths = (value) => JSON.stringify(value).replace(/"[^"]*flow\.yaml/g, '"');
  t.equal(withoutPaths(state), withoutPaths(await run(t, file(), input, { tasks })));

  const replayed = begun.heard['workflow.item'].filter((event) => event.replayed);
  replayed.sort((a, b) => a.index - b.index);
  t.strictSame(
    replayed.map(({ status }) => status),
    ['ok', 'error', 'rejected', 'error', 'ok'],
  );
  t.match(replayed[1], { item: 'bad', total: 5, error: { code: 'E_NO', step: /flow\.yaml:\d+:\d+$/ } });
});

t.test('items that wait go on from there, and say each message once', async (t) => {
  const { tasks, calls } = helpers();
  const steps = [say('{{ inputs.item }}'), call('echo', '{{ inputs.item }}'), wait(0.05), set('done', true)];
  const file = fanOut(
    { steps },
    { inputs: { item: '{{ String(Math.random()) }}' } },
    { steps: [call('gate')] },
  );
  const begun = await begin(t, file, { items: Array(12).fill(0) }, { tasks });
  await until(async () => (await begun.sup.runs.list())[0].waitingFor?.includes('go'));
  await go(begun);
  const { results } = await begun.handle.result;
  t.equal(results.filter(({ value }) => value.done).length, 12);
  t.equal(calls.length, 12);
  t.strictSame(begun.heard['workflow.message'].map(({ message }) => message).sort(), calls.sort());
});

t.test('a workflow that has left to wait holds no sandbox, progress or watcher', async (t) => {
  // The published bundle has an engine of its own, which a test cannot reach.
  const { loadWorkflow, workflowProgress: progressOf } = await import('#dist/src/workflow/index.js');
  const inner = await loadWorkflow(save(t, fanOut({ steps: [wait('{{ 3600 + 1 }}')] })));
  const file = { name: 'outer', steps: [call('flow', { items: ['a', 'b'] }, 'got')] };
  const outer = await loadWorkflow(save(t, file), { tasks: [inner] });
  const sup = await host(t, sqliteAt(t), [outer]);
  let shown;
  sup.on('task.event', ({ execution }) => (shown ??= { execution, fanOuts: progressOf(execution).length }));
  await sup.runs.start(outer, {}, { runId: 'r' });
  await becomes(sup, 'r', 'waiting');
  t.strictSame([shown.fanOuts, progressOf(shown.execution)], [1, []]);
  t.equal(globalThis[Symbol.for('overtree.workflow.callers')].size, 0);
  t.throws(() => evaluateNow({ source: '1', asTest: false, roots: [] }), /not ready/);
});

t.test('a run that times out has its partial result, also after a restart', async (t) => {
  const { task: hold, waiting } = holder();
  const file = fanOut({ steps: [when("inputs.item === 'slow'", call('hold', 'slow'))] });
  const workflow = await load(t, file, { tasks: [hold] });
  const at = sqliteAt(t);
  const sup = await host(t, at, [workflow]);
  const item = next(sup, 'task.event');
  const handle = await sup.runs.start(workflow, { items: ['a', 'slow'] }, { runId: 'r', timeout: 2000 });
  await until(() => waiting.has('slow'));
  t.equal(workflowProgress((await item).execution).length, 1);
  await handle.outcome;
  await sup.stop();
  const { error } = await (await (await host(t, at, [])).runs.get('r')).outcome;
  t.equal(error.code, 'ERR_TASK_TIMEOUT');
  t.strictSame(partialResult(error), { results: [{ index: 0, item: 'a', status: 'ok', value: {} }] });
});

t.test('programs, tools and prompts are not run again, and unread output is not stored', async (t) => {
  const { file: ledger, lines } = scratch(t);
  const { model, requests } = await modelServer(t, ({ system }) => ({ content: `as ${system}` }));
  const code = "fs.appendFileSync(process.argv[1], 'ran\\n'); console.log(process.env.WORD)";
  const steps = [
    script(code, [ledger], { env: { WORD: 'shown' } }),
    script(code, [ledger], { env: { WORD: 'secret' }, store: undefined }),
    { type: 'mcp_call', server: 'own', tool: 'math.double', arguments: { n: 2 }, store: 'sum' },
    { type: 'agent_prompt', prompt: 'Hello', instructions: 'a poet', store: 'answer' },
    call('gate'),
  ];
  const begun = await begin(
    t,
    { mcp_servers: { own: MCP_SERVER }, steps },
    {},
    { tasks: helpers().tasks, model },
  );
  await becomes(begun.sup, 'r', 'waiting');
  const started = [];
  begun.sup.on('task.start', ({ execution }) => started.push(execution.name));
  await go(begun);
  t.match(await begun.handle.result, {
    ran: { stdout: 'shown\n' },
    sum: { text: '4' },
    answer: { text: 'as a poet' },
  });
  t.strictSame([started, lines().length, requests.length], [['flow', 'gate'], 2, 1]);
  const [, unread] = await recordsOf(begun.at);
  t.strictSame([unread.value, unread.children], [null, []]);
});

t.test('a result that cannot be stored fails its step, though the step does not keep it', async (t) => {
  const odd = defineTask({ name: 'odd', run: () => () => {} });
  const { handle } = await begin(t, { steps: [call('odd')] }, {}, { tasks: [odd] });
  await t.rejects(handle.result, { code: 'ERR_NOT_CLONEABLE', step: /flow\.yaml/ });
});

const ask = { type: 'agent_prompt', prompt: 'Hello', on_error: [set('handled', true)] };
const SPENT = { code: 'ERR_AGENT_STOPPED', reason: 'budget' };

t.test('max_tokens counts what was spent before a restart', async (t) => {
  const { model, requests } = await modelServer(t, () => ({ content: 'paid', usage }));
  const options = { model, tasks: helpers().tasks };
  const file = { max_tokens: 2000, steps: [ask, call('gate'), ask, ask] };
  const first = await begin(t, file, {}, options);
  await becomes(first.sup, 'r', 'waiting');
  await first.sup.stop();
  const second = await begin(t, file, {}, options, first.at);
  await go(second);
  t.match(await failure(second.handle.result), { ...SPENT, message: /used 2000 of 2000/ });
  t.equal(requests.length, 2);
});

t.test(
  "a replayed item that was out of the run's tokens ends the run, and out of its own does not",
  async (t) => {
    const toolCalls = [{ name: 'missing', arguments: '{}' }];
    const { model } = await modelServer(t, () => ({ toolCalls, usage }));
    const outcomeWith = async (own, whole) => {
      const prompt = { type: 'agent_prompt', prompt: 'Hello', max_tokens: own };
      const steps = [{ ...when("inputs.item === 'waits'", call('gate')), else: [prompt] }];
      const file = fanOut({ steps }, { on_error: ask.on_error }, { max_tokens: whole });
      const begun = await begin(t, file, { items: ['waits', 'pays'] }, { model, tasks: helpers().tasks });
      await go(begun);
      return begun.handle.outcome;
    };
    t.match(await outcomeWith(undefined, 1000), { error: SPENT });
    t.match(await outcomeWith(1000, 1e6), { value: { handled: true } });
  },
);
