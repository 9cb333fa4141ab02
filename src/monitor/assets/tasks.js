// The card of each task's figures.
import { h } from './dom.js';
import { compact, count, duration, plural } from './format.js';
import {
  breakable,
  does,
  figure,
  filterBox,
  matches,
  MOST_ROWS,
  panel,
  pill,
  table,
  toneOf,
} from './parts.js';
import { busiest, failed, isRecent, latestFailures } from './snapshot.js';

/** Of the tasks that have had no trouble, only this many of the busiest are listed. */
const MOST_SOUND = 50;
const [BREAKER, FAILED_LATELY, FAILED_ONCE, SOUND] = [0, 1, 2, 3];
const HEADINGS = [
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

const alphabet = new Intl.Collator('en', { numeric: true });

/** The order does not depend on the figures, so a row moves only when its task gets into trouble or out of it. */
export function tasksPanel({ at, health, samples }, { selected, filters }) {
  const failures = latestFailures(health, 'task');
  const all = busiest(health.tasks).map(([name, counts]) => {
    const breaker = health.breakers.find(({ task }) => task === name);
    return { name, counts, breaker, rank: rankOf(counts, breaker, failures.get(name), at) };
  });
  const found = all.filter(({ name }) => matches(filters.tasks, name));

  const focused = document.activeElement?.closest('#tasks tr')?.dataset.key;
  const most = { sound: MOST_SOUND, all: MOST_ROWS };
  const listed = found
    .toSorted((a, b) => a.rank - b.rank)
    .filter(({ name, rank }) => {
      const fits = most.all-- > 0 && (rank !== SOUND || most.sound-- > 0);
      return fits || name === selected || name === focused;
    })
    .sort((a, b) => a.rank - b.rank || alphabet.compare(a.name, b.name));

  const rates = samples.at(-1).byName;
  const rows = listed.map((task) => taskRow(task, rates.get(task.name), task.name === selected));
  const note =
    listed.length < all.length
      ? `${count(listed.length)} of ${plural(all.length, 'task')}`
      : all.length > 0 && 'pick one to chart it';
  return panel({
    title: 'Tasks',
    note,
    filter: filterBox('tasks'),
    body: rows.length > 0 && table(HEADINGS, rows),
    empty: all.length > 0 ? 'No task matches the filter.' : 'No task has been called yet.',
  });
}

function rankOf(counts, breaker, failure, at) {
  if (breaker) return BREAKER;
  if (failure && isRecent(failure.lastAt, at)) return FAILED_LATELY;
  return failed(counts) + counts.retried > 0 ? FAILED_ONCE : SOUND;
}

function taskRow({ name, counts, breaker }, rates, selected) {
  const time = (ms) => h('td.figure', counts.runMs.p99 > 0 ? duration(ms) : '–');
  const trouble = (value, tone, what) => {
    if (value === 0) return figure(0);
    const described = {
      ...does('failuresOf', name),
      'aria-label': `${count(value)} ${what}: show why`,
    };
    return h(`td.figure.${tone}`, h('button.link.underlined', described, count(value)));
  };
  return h(
    'tr.pickable',
    { 'data-key': name },
    h(
      'td.wide',
      h(
        'div.words',
        h('button.link', { ...does('chart', name), 'aria-pressed': selected }, breakable(name)),
        breaker && pill(`breaker ${breaker.state}`, toneOf(breaker.state)),
      ),
    ),
    h('td.figure', rates?.ok === undefined ? '–' : compact(rates.ok + rates.failed)),
    figure(counts.queued),
    figure(counts.ok),
    trouble(failed(counts), 'bad', 'failed'),
    trouble(counts.retried, 'warn', 'retried'),
    [counts.waitMs.p95, counts.runMs.p50, counts.runMs.p95].map(time),
  );
}
