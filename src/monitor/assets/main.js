import { Activity, ACTIVITY_TYPES, activityPanel } from './activity.js';
import { renderCharts } from './charts.js';
import { element, render } from './dom.js';
import { failureSheet } from './failure-sheet.js';
import { failuresPanel } from './failures.js';
import { History } from './history.js';
import { runningPanel } from './running.js';
import { runsPanel } from './runs.js';
import { closeSheet, drawSheet, openSheet, sheetAction } from './sheet.js';
import { isSameRun, withDefaults } from './snapshot.js';
import { announce, identity, notices } from './status.js';
import { followWithOtherTabs } from './tabs.js';
import { tasksPanel } from './tasks.js';
import { tokens } from './token.js';
import { treePanel } from './tree.js';
import { workerSheet } from './worker-sheet.js';
import { workersPanel } from './workers.js';

const PANELS = {
  failures: failuresPanel,
  activity: activityPanel,
  runs: runsPanel,
  tasks: tasksPanel,
  tree: treePanel,
  workers: workersPanel,
  running: runningPanel,
};

const main = document.querySelector('main');
const past = new History();
const activity = new Activity();
const view = {
  /** `'live'`, `'offline'` or `'locked'`, and the status of an answer that was not a stream. */
  connection: undefined,
  httpStatus: undefined,
  token: undefined,
  openedAt: undefined,
  /** The newest snapshot, as `{ at, health, diagnostics, run }`. `run` counts the service's restarts. */
  latest: undefined,
  /** The snapshot on the page, with the `samples` and `activity` of its time. It falls behind while the page is paused. */
  shown: undefined,
  paused: false,
  /** The task that is charted alone, and how far across a chart the mouse is. */
  selected: undefined,
  pointer: undefined,
  /** The `{ kind, name }` of the task or child whose failures are listed alone. */
  failing: undefined,
  filters: { tasks: '', failures: '' },
  allNotices: false,
};

function draw() {
  const { shown } = view;
  // After a restart, the service may not have the task that was picked.
  if (!Object.hasOwn(shown.health.tasks.byName, view.selected)) view.selected = undefined;
  render('identity', identity(shown.health));
  render('notices', notices(shown.health, view));
  for (const [id, panel] of Object.entries(PANELS)) render(id, panel(shown, view));
  renderCharts(shown, view);
  drawSheet();
}

function catchUp() {
  if (view.latest && !view.paused && !document.hidden) {
    view.shown = { ...view.latest, samples: past.samples, activity: activity.entries };
    draw();
  }
  if (view.connection) announce(view);
}

function onEvent(event) {
  if (event.type !== 'health') return activity.add(event);
  const restarted = activity.interrupted && !isSameRun(view.latest, event);
  const run = (view.latest?.run ?? 0) + Number(restarted);
  activity.resume(event.at, restarted);
  past.add(event.at, event.health);
  view.latest = { ...event, health: withDefaults(event.health), run };
  view.openedAt ??= event.at;
  view.connection = 'live';
  main.hidden = element('pause').hidden = false;
  catchUp();
}

function interrupt() {
  past.interrupt();
  if (view.latest) activity.interrupt(view.latest.at);
}

function onTrouble(httpStatus) {
  interrupt();
  Object.assign(view, { connection: 'offline', httpStatus });
  catchUp();
}

function onLocked() {
  closeSheet();
  main.hidden = element('pause').hidden = true;
  view.connection = 'locked';
  announce(view);
}

async function connect() {
  const types = ['health', ...ACTIVITY_TYPES];
  for await (const token of tokens(onLocked)) {
    view.token = token;
    await followWithOtherTabs({ types, token, onEvent, onTrouble, onHandover: interrupt });
    interrupt();
  }
}

function goToCard(id) {
  element(id).scrollIntoView({ block: 'nearest' });
  (element(id).querySelector('.body') ?? element(id)).focus({ preventScroll: true });
}

function showFailures(failing) {
  view.failing = failing;
  view.filters.failures = '';
  const filter = element('failures').querySelector('input');
  if (filter) filter.value = '';
  draw();
  element('failures').querySelector('.body').scrollTop = 0;
  goToCard('failures');
}

/** What the buttons do, by their `data-action`. */
const ACTIONS = {
  pause() {
    view.paused = !view.paused;
    render('pause', view.paused ? 'Resume' : 'Pause');
    catchUp();
  },
  notices: () => (view.allNotices = !view.allNotices),
  chart(task) {
    view.selected = task === view.selected ? undefined : task;
    // The button above the charts is about to go.
    if (element('charted').contains(document.activeElement)) goToCard('throughput');
  },
  card: goToCard,
  failuresOf: (name) => showFailures({ kind: 'task', name }),
  crashesOf: (name) => showFailures({ kind: 'child', name }),
  allFailures: () => showFailures(undefined),
  failure: (key) => openSheet((sheet) => failureSheet(key, view, sheet)),
  worker: (id) => openSheet((sheet) => workerSheet(id, view, sheet)),
  close: closeSheet,
};

document.addEventListener('click', ({ target }) => {
  // Anywhere in a row stands for its first button.
  const button =
    target.closest('[data-action]') ?? target.closest('.pickable')?.querySelector('[data-action]');
  if (!button) return;
  const { action, value } = button.dataset;
  // A dialog gives the focus back to what had it, and not every click moves it.
  button.focus({ preventScroll: true });
  (ACTIONS[action] ?? sheetAction(action))?.(value);
  draw();
});
main.addEventListener('input', ({ target }) => {
  view.filters[target.name] = target.value;
  render(target.name, PANELS[target.name](view.shown, view));
});
main.addEventListener('keydown', ({ key, target }) => {
  // In a filter that has text, Escape clears that.
  if (key !== 'Escape' || target.value) return;
  const card = target.closest('.card');
  const buttons = [...element('cards').querySelectorAll('button')];
  if (card) (buttons.find(({ dataset }) => dataset.value === card.id) ?? buttons[0]).focus();
});
for (const chart of document.querySelectorAll('.chart')) {
  const point = ({ type, clientX }) => {
    if (!view.shown) return;
    const { left, width } = chart.querySelector('svg').getBoundingClientRect();
    view.pointer = type === 'pointermove' ? (clientX - left) / width : undefined;
    renderCharts(view.shown, view);
  };
  chart.addEventListener('pointermove', point);
  chart.addEventListener('pointerleave', point);
}
document.addEventListener('visibilitychange', catchUp);
connect();
