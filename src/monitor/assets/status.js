// How things stand: the header, the notices under it, and the tab's title and icon.
import { element, h, render } from './dom.js';
import { clock, count, duration, joined, plural } from './format.js';
import { capped, does, pill, toneOf } from './parts.js';

const ICON_COLOURS = { good: '#22a565', warn: '#e09b13', bad: '#e5484d', muted: '#8b93a1' };
/** More would push the cards off a small screen. */
const FIRST_NOTICES = 3;

/** A status of "ok" is not green while there are warnings. */
const toneOfHealth = ({ status, warnings }) =>
  status === 'ok' && warnings.length > 0 ? 'warn' : toneOf(status);

const summaryOf = ({ status, warnings }) =>
  warnings.length > 0 ? `${status}, ${plural(warnings.length, 'warning')}` : status;

export function identity(health) {
  const { name, status, state, uptimeMs, warnings } = health;
  const age = state === 'running' ? `up ${duration(Math.floor(uptimeMs / 1000) * 1000)}` : state;
  return [
    h('h1', name),
    pill(status, status === 'ok' && warnings.length > 0 ? 'muted' : toneOf(status)),
    warnings.length > 0 && pill(plural(warnings.length, 'warning'), 'warn'),
    h('span.muted', age),
  ];
}

/** Why the status is what it is, and then the warnings. */
export function notices({ status, reasons, warnings }, { allNotices }) {
  const list = (id, texts, tone) => {
    const item = (text) => h(`li.${tone}`, h('span', text));
    const shown = allNotices ? texts : texts.slice(0, FIRST_NOTICES);
    return texts.length > 0 && h('ul', { id, 'data-key': id }, capped(shown, item));
  };
  const more = [reasons, warnings].reduce((sum, { length }) => sum + Math.max(0, length - FIRST_NOTICES), 0);
  return [
    list('reasons', reasons, toneOf(status)),
    list('warnings', warnings, 'warn'),
    more > 0 &&
      h(
        'button.link.info',
        { ...does('notices'), 'aria-expanded': allNotices },
        allNotices ? 'Show fewer' : `Show ${count(more)} more`,
      ),
  ];
}

/** Says whether what is on the page is current. The tab follows the `latest` snapshot, even while the page is paused. */
export function announce({ connection, httpStatus, paused, shown, latest }) {
  const live = connection === 'live';
  const held = paused && connection !== 'locked';
  const changed = held && live && summaryOf(latest.health) !== summaryOf(shown.health);
  const text = joined(
    held && `Paused at ${clock(shown.at)}`,
    changed && `now ${summaryOf(latest.health)}`,
    live && !held && 'Live',
    connection === 'locked' && 'Locked',
    connection === 'offline' && `Reconnecting${httpStatus ? ` (HTTP ${httpStatus})` : ''}`,
    connection === 'offline' && latest && `last seen ${clock(latest.at)}`,
  );
  document.body.dataset.connection = live && held ? 'paused' : connection;
  render('connection', text);

  const name = latest?.health.name ?? 'overtree';
  document.title = joined(name, live ? summaryOf(latest.health) : connection, held && 'paused');
  const colour = ICON_COLOURS[live ? toneOfHealth(latest.health) : 'muted'];
  const dot = `<circle cx="8" cy="8" r="6" fill="${colour}"/>`;
  const icon = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">${dot}</svg>`;
  element('icon').href = `data:image/svg+xml,${encodeURIComponent(icon)}`;
}
