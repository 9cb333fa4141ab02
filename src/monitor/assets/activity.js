// The card of what has happened to children and workers while the page was open.
import { h } from './dom.js';
import { ACTIVITIES, clock, count, duration, plural } from './format.js';
import { causes, label, panel, pill } from './parts.js';
import { isChildPool } from './snapshot.js';

/** Each sort of entry has room of its own, so that routine ones cannot push out a crash, nor crashes a gap. */
const ROOM = { trouble: 100, routine: 10, gap: 20 };
/** Children that do the same thing, for the same reason, within this time share an entry. */
const TOGETHER_MS = 2000;
const FIRST_NAMES = 3;

const ENDINGS = {
  exit: 'exited',
  signal: 'died of a signal',
  memory: 'ran out of memory',
  uncaught: 'had an uncaught exception',
  start_failed: 'failed to start',
  killed: 'was killed',
  abandoned: 'was abandoned',
};

/** Generated ids, such as `rooms/#7`, and times and sizes differ each time that the same thing happens. */
const withoutNumbers = (text) => text.replace(/(?<=[# -])\d[\d.]*/g, '');

const messagesOf = (error) => (error ? [error.message, ...messagesOf(error.cause)] : []);

/**
 * For each type, its entry, or `false` if it is not worth one. Trouble with the same `kind` is counted in one entry,
 * which shows the latest. No type here is sent for every task.
 */
const DESCRIBE = {
  'child.start': ({ path, restarts }) => routine('good', path, restarts > 0 ? 'restarted' : 'started'),
  'child.exit': ({ path, reason, error }) => {
    const what = ENDINGS[reason] ?? reason;
    if (reason === 'stopped' || reason === 'exited') return routine('muted', path, what);
    return trouble('bad', path, what, messagesOf(error), [withoutNumbers(path), reason]);
  },
  'supervisor.giveUp': ({ path, child, error }) =>
    trouble('bad', path || 'The root', `gave up on ${child}`, messagesOf(error), [
      path,
      withoutNumbers(child),
    ]),
  'worker.exit': ({ pool, worker, reason, execution, detail, error }) => {
    // The death of a child's worker is told as that child's crash, unless there is a reason to add.
    if (reason === 'retired' || (isChildPool(pool) && !detail)) return false;
    const what = `${ENDINGS[reason] ?? reason}${execution ? ` while running ${execution.name}` : ''}`;
    return trouble('warn', worker.id, what, detail ? [detail] : messagesOf(error), [
      pool,
      what,
      withoutNumbers(detail ?? ''),
    ]);
  },
  'task.slow': ({ execution: { name }, runningMs, worker, activity }) => {
    const what = `was still running after ${duration(runningMs)}${worker ? ` on ${worker}` : ''}`;
    return trouble('warn', name, what, activity ? [`It was ${ACTIVITIES[activity]}.`] : [], [name]);
  },
  'task.stray': ({ execution, error }) =>
    trouble('warn', execution?.name ?? 'A task', 'left code behind that threw', messagesOf(error), [
      execution?.name,
    ]),
  'task.blocking': ({ execution: { name }, blockedMs, moved }) => {
    const what = `blocked the event loop for ${duration(blockedMs)}${moved ? ', and moved to a thread' : ''}`;
    return trouble('warn', name, what, [], [name, moved]);
  },
  dropped: (event) => gap('This page', `fell behind and missed ${plural(event.count, 'event')}`),
};

const routine = (tone, name, what) => ({ sort: 'routine', tone, names: [name], what });
const trouble = (tone, name, what, messages, kind) => ({
  sort: 'trouble',
  tone,
  names: [name],
  what,
  messages,
  kind,
});
const gap = (name, what, messages) => ({ sort: 'gap', tone: 'muted', names: [name], what, messages });

export const ACTIVITY_TYPES = Object.keys(DESCRIBE).filter((type) => type !== 'dropped');

export class Activity {
  /** Newest first. Neither the list nor an entry is ever changed, so a paused page can keep the one that it shows. */
  entries = [];
  #serial = 0;
  /** The entry of the gap that has not ended yet. */
  #gap;

  add(event) {
    const said = DESCRIBE[event.type](event);
    if (!said) return;
    const { at, type } = event;
    const kind = said.kind && JSON.stringify([type, said.kind]);
    const story = type.startsWith('child.') && JSON.stringify([said.what, said.messages]);

    const shared =
      story && this.entries.find((entry) => entry.story === story && at - entry.at < TOGETHER_MS);
    if (shared) {
      const names = shared.names.concat(said.names);
      // An entry that is about several children is no longer one child's to replace.
      const own = shared.kind === kind ? kind : undefined;
      return void this.#put({ ...shared, names, kind: own, times: shared.times + 1 }, shared);
    }
    const same = kind && this.entries.find((entry) => entry.kind === kind);
    this.#put({ ...said, at, kind, story, times: (same?.times ?? 0) + 1 }, same);
  }

  get interrupted() {
    return this.#gap !== undefined;
  }

  /** Nothing has been heard since `at`. */
  interrupt(at) {
    this.#gap ??= this.#put({ ...gap('This page', 'is not connected', ['Events are being missed.']), at });
  }

  /** Ends the gap, if there is one. `restarted` says that another run of the service is now answering. */
  resume(at, restarted) {
    if (!this.#gap) return;
    const what = `was not connected until ${clock(at)}`;
    const messages = [
      `${restarted ? 'The service restarted meanwhile. ' : ''}Events of that time are not listed.`,
    ];
    const closed = { ...this.#gap, what, messages };
    this.entries = this.entries.map((entry) => (entry === this.#gap ? closed : entry));
    this.#gap = undefined;
  }

  #put(fields, replaced) {
    const entry = { ...fields, key: replaced?.key ?? this.#serial++ };
    const room = { ...ROOM };
    this.entries = [entry, ...this.entries.filter((other) => other !== replaced)].filter(
      ({ sort }) => room[sort]-- > 0,
    );
    return entry;
  }
}

export function activityPanel({ activity }, { openedAt }) {
  return panel({
    title: 'Activity',
    note: `since ${clock(openedAt)}`,
    body: activity.length > 0 && h('ul.feed', activity.map(entryItem)),
    empty: 'No restarts or crashes since this page opened.',
  });
}

function entryItem({ key, at, sort, tone, names, what, messages = [], times }) {
  const distinct = [...new Set(names)];
  const rest = distinct.length - FIRST_NAMES;
  return h(
    `li.happening.${sort}`,
    { 'data-key': key },
    h('time.small.muted', clock(at)),
    h(
      'div',
      h(`i.dot.${tone}`),
      label(distinct.slice(0, FIRST_NAMES).join(', ')),
      `${rest > 0 ? ` and ${count(rest)} more` : ''} ${what} `,
      times > distinct.length && pill(`${distinct.length > 1 ? '×' : 'latest of '}${count(times)}`, 'muted'),
      causes(messages),
    ),
  );
}
