// The pieces that several cards are made of.
import { h } from './dom.js';
import { count } from './format.js';

/** Of any one list. */
export const MOST_ROWS = 200;

const TONES = {
  good: ['ok', 'running'],
  info: ['busy'],
  warn: ['degraded', 'restarting', 'starting', 'stopping', 'timeout', 'rejected', 'half-open'],
  bad: ['down', 'stuck', 'error', 'crashed', 'open', 'abandoned'],
};

/** The class that colours a state or an outcome. */
export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? 'muted';

export const pill = (text, tone = toneOf(text)) => h(`span.pill.${tone}`, text);

/** A name is never cut short, since two may differ anywhere. It wraps instead, between its words if it can. */
export function breakable(name) {
  const words = name.split(/(?<=[./:_])(?=\w)|(?<=[a-z])(?=[A-Z])/);
  return words.map((word, index) => [index > 0 && h('wbr'), word]);
}

export const label = (name, title) => h('span.name', { title }, breakable(name));

export const figure = (value, tone = 'plain') => h(`td.figure.${value === 0 ? 'muted' : tone}`, count(value));

/** The attributes of a button that has the page do `action` with `value`. */
export const does = (action, value = '') => ({
  type: 'button',
  'data-action': action,
  'data-value': value,
  'data-key': `${action} ${value}`,
});

/** An error's message, then those of its causes. */
export const causes = (messages) =>
  messages.map((message, depth) => h('span.message', depth > 0 && h('span.muted', 'caused by '), message));

/** A card's heading and its scrolling body, which says `empty` if there is no `body`. `scope` stays above it. */
export function panel({ title, note, filter, scope, body, empty }) {
  return [
    h('div.heading', h('h2', title), h('span.note', note), filter),
    scope && h('div.scope', { 'data-key': 'scope' }, scope),
    h('div.body', { tabindex: 0, role: 'group', 'aria-label': title }, body || h('p.empty', empty)),
  ];
}

/** The filter of the card with this name. The page keeps its text as `view.filters[name]`. */
export function filterBox(name) {
  const text = `Filter ${name}`;
  const plain = { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };
  return h('input', { type: 'search', name, placeholder: text, 'aria-label': text, ...plain });
}

/** Whether one of `texts` holds `filter`, in any case. */
export const matches = (filter, ...texts) =>
  texts.some((text) => text?.toLowerCase().includes(filter.trim().toLowerCase()));

/** A heading that starts with `>` is of figures. */
export function table(headings, rows) {
  const cells = headings.map((text) => h(text.startsWith('>') ? 'th.figure' : 'th', text.replace(/^>/, '')));
  return h('table', h('thead', h('tr', cells)), h('tbody', rows));
}

/** List items for the first of `items`, and one that counts the rest. */
export function capped(items, draw) {
  const rest = items.length - MOST_ROWS;
  return [items.slice(0, MOST_ROWS).map(draw), rest > 0 && h('li.muted', `and ${count(rest)} more`)];
}

/** Nested lists, which the style sheet joins with lines. */
export function outline(nodes, draw) {
  const item = (node) => h('li', { 'data-key': node.id }, draw(node), outline(node.children ?? [], draw));
  return nodes.length > 0 && h('ul.outline', capped(nodes, item));
}
