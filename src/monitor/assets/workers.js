// The card of the pools and their workers.
import { h } from './dom.js';
import { count, duration, joined, plural } from './format.js';
import { breakable, does, figure, MOST_ROWS, panel, pill, table } from './parts.js';
import { isChildPool } from './snapshot.js';

const HEADINGS = ['Worker', 'State', 'Running', '>Load', '>Memory', '>Done'];

export const stateOf = ({ state, spare }) => (spare && state === 'idle' ? 'spare' : state);
export const longestFirst = (tasks) => tasks.toSorted((a, b) => b.runningMs - a.runningMs);

export function workersPanel({ health: { pools } }) {
  const shared = pools
    .filter(({ name }) => !isChildPool(name))
    .filter((pool) => pool.isolation === 'remote' || pool.workers.length + pool.queued + pool.restarts > 0)
    .map(({ name, isolation, workers, queued, restarts }) => {
      const [noun, waiting] = isolation === 'remote' ? ['node', 'in the backlog'] : ['worker', 'queued'];
      const facts = joined(
        name !== isolation && isolation,
        plural(workers.length, noun),
        `${count(queued)} ${waiting}`,
        restarts > 0 && plural(restarts, 'restart'),
      );
      return group(name, facts, workers);
    });
  const own = pools.filter(({ name }) => isChildPool(name)).flatMap(({ workers }) => workers);
  const rows =
    own.length > 0
      ? [...shared, group('children', `${plural(own.length, 'worker')}, one each`, own)]
      : shared;

  const all = pools.flatMap((pool) => pool.workers);
  const busy = all.filter(({ state }) => state === 'busy').length;
  return panel({
    title: 'Workers',
    note: all.length > 0 && `${count(busy)} of ${count(all.length)} busy · open one to inspect it`,
    body: rows.length > 0 && table(HEADINGS, rows),
    empty: 'No workers. A pool starts them on first use.',
  });
}

function group(name, facts, workers) {
  const across = (...content) => h('td', { colspan: HEADINGS.length }, content);
  const stuckFirst = workers.toSorted((a, b) => (b.state === 'stuck') - (a.state === 'stuck'));
  const rest = workers.length - MOST_ROWS;
  return [
    h('tr.group', across(h('span.name', name), h('span.muted', facts))),
    stuckFirst.slice(0, MOST_ROWS).map(workerRow),
    rest > 0 && h('tr.muted', across(`and ${count(rest)} more`)),
  ];
}

function workerRow(worker) {
  const { id, tasks, utilization, memoryMb, completed } = worker;
  const [longest] = longestFirst(tasks);
  const others = tasks.length > 1 && `and ${count(tasks.length - 1)} more`;
  return h(
    'tr.pickable',
    { 'data-key': id },
    h('td.id', h('button.link', does('worker', id), breakable(id))),
    h('td', pill(stateOf(worker))),
    h(
      'td.wide',
      longest && [
        breakable(longest.name),
        ' ',
        h('span.job.muted', joined(duration(longest.runningMs), others)),
      ],
    ),
    h(
      'td.figure.load',
      h('progress', { value: utilization, 'aria-hidden': true }),
      h('span', `${Math.round(100 * utilization)}%`),
    ),
    h('td.figure', memoryMb > 0 ? `${count(memoryMb)} MB` : '–'),
    figure(completed),
  );
}
