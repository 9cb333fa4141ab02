import { h, panel, render } from './dom.js';
import { clock, count, duration, ownerOf } from './format.js';

const MOST_ENTRIES = 50;

const ENDINGS = {
  exit: 'exited',
  signal: 'died of a signal',
  memory: 'ran out of memory',
  uncaught: 'had an uncaught exception',
  start_failed: 'failed to start',
  killed: 'was killed',
  abandoned: 'was abandoned',
};

/** For each type, `[tone, subject, what happened]`, or `false` if it is routine. None is sent once per task. */
const DESCRIBE = {
  'child.start': ({ path, restarts }) => ['good', path, restarts > 0 ? 'restarted' : 'started'],
  'child.exit': ({ path, reason, error }) => [error ? 'bad' : 'muted', path, ENDINGS[reason] ?? reason],
  'supervisor.giveUp': ({ path }) => ['bad', path || 'The root', 'gave up'],
  'worker.exit': ({ pool, worker, reason }) =>
    reason !== 'retired' && ownerOf(pool) === undefined && ['warn', worker.id, ENDINGS[reason]],
  'task.stray': ({ execution }) => ['warn', execution?.name ?? 'A task', 'left code behind that threw'],
  'task.blocking': ({ execution, blockedMs, moved }) => [
    'warn',
    execution.name,
    `blocked the event loop for ${duration(blockedMs)}${moved ? ', and moved to a thread' : ''}`,
  ],
};

export const ACTIVITY_TYPES = Object.keys(DESCRIBE);

/** What has happened to children and workers since the page was opened. */
export class Activity {
  #entries = [];

  add(event) {
    const said =
      event.type === 'dropped'
        ? ['muted', 'This page', `fell behind and missed ${count(event.count)} events`]
        : DESCRIBE[event.type](event);
    if (said) this.#entries = [[event, ...said], ...this.#entries].slice(0, MOST_ENTRIES);
  }

  render() {
    const items = this.#entries.map(([{ at, error }, tone, subject, what]) =>
      h(
        'li',
        h('time', clock(at)),
        h(
          'div',
          h(`i.dot.${tone}`),
          h('span.name', subject),
          ` ${what}`,
          error && h('p.muted', error.message),
        ),
      ),
    );
    const body = items.length > 0 && h('ul.feed', items);
    render('activity', panel('Activity', 'since this page opened', body, 'No restarts or crashes.'));
  }
}
