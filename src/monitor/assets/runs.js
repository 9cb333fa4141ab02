// The card of a journal's runs.
import { h } from './dom.js';
import { count } from './format.js';

/** In the order of a run's life. */
const COLOURS = {
  queued: 'warn',
  running: 'info',
  waiting: 'teal',
  ok: 'good',
  failed: 'bad',
  cancelled: 'muted',
};

/** Nothing without a journal, and the style sheet hides the card while it is empty. */
export function runsPanel({ health: { runs } }) {
  if (!runs) return [];
  const toneOf = (status) => (runs[status] === 0 ? 'muted' : status === 'failed' ? 'bad' : 'plain');
  const total = ([status, colour]) =>
    h('div', h('dt.muted', h(`i.dot.${colour}`), status), h(`dd.${toneOf(status)}`, count(runs[status])));
  return [
    h('div.heading', h('h2', 'Runs'), h('span.note', 'In the journal, from all of its hosts')),
    h('dl.totals', Object.entries(COLOURS).map(total)),
  ];
}
