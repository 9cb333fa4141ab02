// The dialog that opens over the page, with the details of one failure or one worker.
import { element, h, render } from './dom.js';
import { breakable, does } from './parts.js';

const dialog = element('sheet');

/** `{ content, closed }` of what is open. */
let open;
/** The card to go back to, if what opened the dialog is gone by the time that it closes. */
let origin;

/**
 * Shows what `create({ signal, changed })` gives: an object with `render()`, and with `actions` for its buttons.
 * It calls `changed` to be drawn again. `signal` aborts when it is closed or replaced.
 */
export function openSheet(create) {
  open?.closed.abort();
  const closed = new AbortController();
  open = { closed, content: create({ signal: closed.signal, changed: drawSheet }) };
  render('details');
  drawSheet();
  if (!dialog.open) {
    origin = document.activeElement?.closest('.body');
    dialog.showModal();
  }
  element('details').focus();
}

export function drawSheet() {
  if (open) render('details', open.content.render());
}

export const closeSheet = () => dialog.close();

/** The action of this name that the open content has, if any. */
export const sheetAction = (name) => open?.content.actions[name];

export function sheetHeading(name, ...badges) {
  return h(
    'div.row.top',
    h('div.words', h('h2', { id: 'subject' }, breakable(name)), badges),
    h('button', does('close'), 'Close'),
  );
}

/** A list of `[term, value]`, without those that have no value. */
export function facts(...pairs) {
  const known = pairs.filter(([, value]) => value);
  return h(
    'dl',
    known.map(([term, value]) => h('div', { 'data-key': term }, h('dt', term), h('dd', value))),
  );
}

export const section = (title, ...content) => h('section', { 'data-key': title }, h('h3', title), content);

dialog.addEventListener('close', () => {
  // The event comes late, and something else may have been opened since.
  if (dialog.open) return;
  open?.closed.abort();
  open = undefined;
  if (!document.activeElement?.closest('main')) origin?.focus({ preventScroll: true });
  render('details');
});
// The content fills the dialog, so a press on the dialog itself is one on the backdrop.
dialog.addEventListener('mousedown', (event) => {
  if (event.target !== dialog) return;
  event.preventDefault();
  closeSheet();
});
