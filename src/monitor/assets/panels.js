// What a snapshot shows, one function for each card.
import { h, panel, pill, render, table, toneOf } from './dom.js';
import { busiest, clock, compact, count, duration, failed, ownerOf, plural } from './format.js';
import { MOST_TASKS } from './history.js';

/** Of any one list. */
const MOST_ROWS = 200;
const MOST_TASKS_OF_WORKER = 3;

export function renderPanels(health, { sample, selected }) {
  const { name, status, state, uptimeMs, reasons } = health;
  const age = state === 'running' ? `up ${duration(Math.floor(uptimeMs / 1000) * 1000)}` : state;
  render('identity', h('h1', name), pill(status), h('span.muted', age));
  render(
    'reasons',
    capped(reasons, (reason) => h(`li.${toneOf(status)}`, h('span', reason)), 10),
  );
  render('tree', tree(health));
  render('workers', workers(health));
  render('running', running(health));
  render('tasks', tasks(health, sample, selected));
  render('failures', failures(health));
}

/** List items for the first of `items`, and one that counts the rest. */
function capped(items, draw, most = MOST_ROWS) {
  const rest = items.length - most;
  return [items.slice(0, most).map(draw), rest > 0 && h('li.muted', `and ${count(rest)} more`)];
}

/** Nested lists, which the style sheet joins with lines. */
function outline(nodes, draw) {
  const item = (node) => h('li', draw(node), outline(node.children ?? [], draw));
  return nodes.length > 0 && h('ul.outline', capped(nodes, item));
}

const flatten = (nodes) => nodes.flatMap((node) => [node, ...flatten(node.children ?? [])]);
const label = (text, title = text) => h('span.name', { title }, text);
const figure = (value, tone = 'plain') => h(`td.figure.${value === 0 ? 'faint' : tone}`, count(value));

function tree(health) {
  const all = flatten(health.tree);
  const child = ({ id, path, kind, state, restarts, error }) => {
    const tone = state === 'stopped' && error !== undefined ? 'bad' : toneOf(state);
    return [
      h(
        'div.row',
        h(`i.dot.${tone}`),
        label(id, path),
        h('span.muted.fill', kind),
        restarts > 0 && pill(plural(restarts, 'restart'), 'muted'),
        h(`span.state.${tone}`, state),
      ),
      error !== undefined && h('p.detail', String(error)),
    ];
  };
  const up = all.filter(({ state }) => state === 'running').length;
  const note = all.length > 0 && `${count(up)} of ${count(all.length)} running`;
  return panel('Supervision tree', note, outline(health.tree, child), 'This supervisor has no children.');
}

function workers({ pools }) {
  const owned = ({ name }) => ownerOf(name) !== undefined;
  const group = (name, ...facts) =>
    h('tr.group', h('td', { colspan: 6 }, label(name), h('span.muted', facts.filter(Boolean).join(' · '))));

  const shared = pools
    .filter((pool) => !owned(pool))
    .filter((pool) => pool.isolation === 'remote' || pool.workers.length + pool.queued + pool.restarts > 0)
    .map(({ name, isolation, workers, queued, restarts }) => {
      const [noun, waiting] = isolation === 'remote' ? ['node', 'in the backlog'] : ['worker', 'queued'];
      const facts = [plural(workers.length, noun), `${count(queued)} ${waiting}`];
      return [
        group(name, name !== isolation && isolation, ...facts, restarts > 0 && plural(restarts, 'restart')),
        workers.map((worker) => workerRow(worker.id, worker)),
      ];
    });
  const own = pools
    .filter(owned)
    .flatMap(({ name, workers }) => workers.map((worker) => [ownerOf(name), worker]));
  const rows = [
    ...shared,
    ...(own.length > 0 ? [group('children', `${plural(own.length, 'worker')}, one each`)] : []),
    ...own.slice(0, MOST_ROWS).map(([path, worker]) => workerRow(path, worker)),
  ];

  const all = pools.flatMap((pool) => pool.workers);
  const busy = all.filter(({ state }) => state === 'busy').length;
  return panel(
    'Workers',
    all.length > 0 && `${count(busy)} of ${count(all.length)} busy`,
    rows.length > 0 && table(['Worker', 'State', 'Running', 'Load', '>Memory', '>Done'], rows),
    'No workers. A pool starts them on first use.',
  );
}

function workerRow(name, { pid, threadId, state, spare, tasks, utilization, memoryMb, completed }) {
  const where = [pid && `process ${pid}`, threadId && `thread ${threadId}`].filter(Boolean).join(', ');
  const longest = tasks.toSorted((a, b) => b.runningMs - a.runningMs).slice(0, MOST_TASKS_OF_WORKER);
  return h(
    'tr',
    h('td.clip', { title: `${name} ${where}` }, name),
    h('td', pill(spare && state === 'idle' ? 'spare' : state)),
    h(
      'td.clip.wide',
      { title: tasks.map((task) => task.name).join(', ') },
      tasks.length > 1 && h('span.job.muted', `${count(tasks.length)} tasks:`),
      longest.map((task) => h('span.job', task.name, ' ', h('span.muted', duration(task.runningMs)))),
    ),
    h('td.load', h('progress', { value: utilization }), h('span', `${Math.round(100 * utilization)}%`)),
    h('td.figure', memoryMb > 0 ? `${count(memoryMb)} MB` : '–'),
    figure(completed),
  );
}

function running({ running, tasks, abandoned }) {
  const call = ({ id, name, status, isolation, attempt, ageMs }) =>
    h(
      'div.row',
      h(`i.dot.${{ running: 'info', abandoned: 'bad' }[status] ?? 'faint'}`),
      label(name, `${name} ${id}`),
      h('span.muted.fill', isolation),
      attempt > 1 && pill(`attempt ${attempt}`, 'warn'),
      status !== 'running' && pill(status),
      h('span.state', { title: 'Since it was submitted or abandoned' }, duration(ageMs)),
    );
  const lost = abandoned.map(({ id, name, forMs }) => ({ id, name, status: 'abandoned', ageMs: forMs }));
  const isTree = ({ children }) => Number(children.length > 0);
  const calls = running.toSorted((a, b) => isTree(b) - isTree(a) || b.ageMs - a.ageMs);
  const note = `${count(tasks.running)} running · ${count(tasks.queued)} queued`;
  return panel('Running tasks', note, outline([...lost, ...calls], call), 'Nothing is running.');
}

function tasks({ tasks, breakers }, sample, selected) {
  const all = busiest(tasks);
  const rows = all.slice(0, MOST_TASKS).map(([name, task]) => {
    const { ok, failed: bad } = sample.byName.get(name);
    const breaker = breakers.find((candidate) => candidate.task === name);
    const time = (ms) => h('td.figure', task.runMs.p99 > 0 ? duration(ms) : '–');
    return h(
      'tr',
      h(
        'td.clip.wide',
        h('button.link', { 'data-task': name, 'aria-pressed': name === selected, title: name }, name),
        breaker && pill(`breaker ${breaker.state}`, toneOf(breaker.state)),
      ),
      h('td.figure', ok === undefined ? '–' : compact(ok + bad)),
      figure(task.queued),
      figure(task.ok),
      figure(failed(task), 'bad'),
      figure(task.retried, 'warn'),
      [task.waitMs.p95, task.runMs.p50, task.runMs.p95].map(time),
    );
  });
  const headings = [
    'Task',
    '>Per s',
    '>Queued',
    '>Ok',
    '>Failed',
    '>Retried',
    '>Wait p95',
    '>Run p50',
    '>Run p95',
  ];
  const which = all.length > MOST_TASKS ? `the busiest ${MOST_TASKS} of ${count(all.length)} · ` : '';
  const note =
    all.length > 0 &&
    `${which}${selected === undefined ? 'pick one to chart it' : 'pick it again to chart all'}`;
  return panel('Tasks', note, rows.length > 0 && table(headings, rows), 'No task has been called yet.');
}

function failures({ failures, tasks }) {
  // One fault that keeps happening should not push the others out of sight. Its worker differs each time.
  const groups = new Map();
  for (const failure of failures) {
    const key = JSON.stringify([
      failure.name,
      failure.messages.join().replace(/(?<=process |thread )\d+/g, ''),
    ]);
    groups.set(key, { ...(groups.get(key) ?? failure), times: (groups.get(key)?.times ?? 0) + 1 });
  }
  const items = [...groups.values()].map(({ at, id, name, status, code, messages, times }) =>
    h(
      'li',
      h('time', clock(at)),
      h(
        'div',
        h(
          'div.row',
          label(name, id),
          pill(status),
          h('code.muted.fill', code),
          times > 1 && pill(`×${times}`, 'muted'),
        ),
        messages.map((message, depth) => h('p', depth > 0 && h('span.muted', 'caused by '), message)),
      ),
    ),
  );
  const note = items.length > 0 && `${count(failed(tasks))} in all`;
  return panel('Recent failures', note, items.length > 0 && h('ul.feed', items), 'Nothing has failed.');
}
