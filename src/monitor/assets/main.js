import { Activity, ACTIVITY_TYPES } from './activity.js';
import { renderCharts } from './charts.js';
import { follow } from './connection.js';
import { toneOf } from './dom.js';
import { clock } from './format.js';
import { History } from './history.js';
import { renderPanels } from './panels.js';

const TOKEN_KEY = `overtree token ${new URL('.', import.meta.url).pathname}`;
const ICON_COLOURS = { good: '#22a565', warn: '#e09b13', bad: '#e5484d', muted: '#8b93a1' };

const element = (id) => document.getElementById(id);
const main = document.querySelector('main');
const past = new History();
const activity = new Activity();
/** What is on the page, which falls behind `latest` while it is paused. */
const view = { shown: undefined, latest: undefined, paused: false, selected: undefined, pointer: undefined };

function draw() {
  const { health, samples } = view.shown;
  renderPanels(health, { sample: samples.at(-1), selected: view.selected });
  renderCharts(samples, view);
}

function catchUp() {
  if (view.paused || document.hidden || !view.latest) return;
  view.shown = view.latest;
  draw();
  activity.render();
}

/** Says how things stand, on the page and in its tab. */
function announce(connection, text, status = connection) {
  document.body.dataset.connection = connection;
  if (element('connection').textContent !== text) element('connection').textContent = text;
  document.title = `${view.latest?.health.name ?? 'overtree'} · ${status}`;
  const dot = `<circle cx="8" cy="8" r="6" fill="${ICON_COLOURS[toneOf(status)]}"/>`;
  const icon = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">${dot}</svg>`;
  element('icon').href = `data:image/svg+xml,${encodeURIComponent(icon)}`;
}

function onEvent(event) {
  if (event.type !== 'health') return activity.add(event);
  const { at, health } = event;
  past.add(at, health);
  view.latest = { at, health, samples: past.samples };
  main.hidden = element('pause').hidden = false;
  announce('live', 'Live', health.status);
  catchUp();
}

function onTrouble(status) {
  past.interrupt();
  const lastSeen = view.latest ? ` · last seen ${clock(view.latest.at)}` : '';
  announce('offline', `Reconnecting${status ? ` (HTTP ${status})` : ''}${lastSeen}`);
}

/** A browser may be set to refuse storage. The token is then asked for at each load. */
function remembered(token) {
  try {
    if (token !== undefined) sessionStorage.setItem(TOKEN_KEY, token);
    return sessionStorage.getItem(TOKEN_KEY);
  } catch {
    return token;
  }
}

/** A link may carry the token after "#", which browsers do not send. It is taken out of the address at once. */
function tokenInLink() {
  const [, token] = /^#token=(.+)/.exec(location.hash) ?? [];
  if (token === undefined) return undefined;
  history.replaceState(null, '', location.origin + location.pathname + location.search);
  return token.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
}

function askForToken(refused) {
  announce('locked', 'Locked');
  main.hidden = element('pause').hidden = true;
  element('refused').hidden = !refused;
  element('login').hidden = false;
  element('token').focus();
  return new Promise((resolve) => {
    const accept = (token) => {
      element('login').hidden = true;
      element('token').value = '';
      resolve(token);
    };
    element('login').onsubmit = (event) => {
      event.preventDefault();
      accept(element('token').value.trim());
    };
    window.onhashchange = () => {
      const token = tokenInLink();
      if (token !== undefined) accept(token);
    };
  });
}

async function connect() {
  for (let token = remembered(tokenInLink()); ; token = remembered(await askForToken(Boolean(token)))) {
    // One that a header cannot carry is wrong without asking.
    if (/[^\x21-\x7e]/.test(token ?? '')) continue;
    await follow({ types: ['health', ...ACTIVITY_TYPES], token, onEvent, onTrouble });
    past.interrupt();
    remembered('');
  }
}

element('pause').addEventListener('click', ({ target }) => {
  view.paused = !view.paused;
  target.setAttribute('aria-pressed', view.paused);
  target.textContent = view.paused ? 'Resume' : 'Pause';
  catchUp();
});
element('tasks').addEventListener('click', ({ target }) => {
  const task = target.closest('tr')?.querySelector('[data-task]')?.dataset.task;
  if (task === undefined) return;
  view.selected = task === view.selected ? undefined : task;
  draw();
});
for (const chart of document.querySelectorAll('.chart')) {
  const point = ({ type, clientX }) => {
    if (!view.shown) return;
    const { left, width } = chart.querySelector('svg').getBoundingClientRect();
    view.pointer = type === 'pointermove' ? (clientX - left) / width : undefined;
    renderCharts(view.shown.samples, view);
  };
  chart.addEventListener('pointermove', point);
  chart.addEventListener('pointerleave', point);
}
document.addEventListener('visibilitychange', catchUp);
connect();
