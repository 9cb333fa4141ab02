// The card of the running task trees.
import { h } from './dom.js';
import { count, duration } from './format.js';
import { label, outline, panel, pill } from './parts.js';

export function runningPanel({ health: { running, tasks, abandoned } }) {
  const lost = abandoned.map(({ id, name, forMs }) => ({ id, name, status: 'abandoned', ageMs: forMs }));
  const isTree = ({ children }) => Number(children.length > 0);
  const calls = running.toSorted((a, b) => isTree(b) - isTree(a) || b.ageMs - a.ageMs);
  return panel({
    title: 'Running tasks',
    note: `${count(tasks.running)} running · ${count(tasks.queued)} queued`,
    body: outline([...lost, ...calls], callRow),
    empty: 'Nothing is running.',
  });
}

function callRow({ id, name, status, isolation, attempt, ageMs }) {
  return h(
    'div.row',
    h(`i.dot.${{ running: 'info', abandoned: 'bad' }[status] ?? 'muted'}`),
    h(
      'div.words',
      label(name, id),
      h('span.small.muted', isolation),
      attempt > 1 && pill(`attempt ${attempt}`, 'warn'),
      status !== 'running' && pill(status),
    ),
    h('span.state', { title: 'Since it was submitted or abandoned' }, duration(ageMs)),
  );
}
