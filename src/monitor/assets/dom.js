// Everything on the page is built here, from nodes. No string is ever parsed as markup.

const SVG_TAGS = new Set(['svg', 'path', 'line']);

/** `h('td.figure', { title }, 'text', child)`. Children may be nested arrays; `false` and nullish ones are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length > 0) element.setAttribute('class', classes.join(' '));
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && (child ?? null) !== null));
  return element;
}

/** Makes an element's content this, changing only what differs, so that focus, scrolling and selection survive. */
export function render(id, ...children) {
  patchChildren(document.getElementById(id), h('div', {}, children));
}

function patchChildren(live, wanted) {
  const nodes = [...wanted.childNodes];
  for (const [index, node] of nodes.entries()) {
    const old = live.childNodes[index];
    if (!old) live.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof Element) patchElement(old, node);
    else if (old.data !== node.data) old.data = node.data;
  }
  while (live.childNodes.length > nodes.length) live.lastChild.remove();
}

function patchElement(live, wanted) {
  for (const name of live.getAttributeNames()) if (!wanted.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (live.getAttribute(name) !== value) live.setAttribute(name, value);
  }
  patchChildren(live, wanted);
}

const TONES = {
  good: ['ok', 'running'],
  info: ['busy'],
  warn: ['degraded', 'restarting', 'starting', 'stopping', 'timeout', 'rejected', 'half-open'],
  bad: ['down', 'stuck', 'error', 'crashed', 'open', 'abandoned'],
};

/** The class that colours a state or an outcome. */
export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? 'muted';

export const pill = (text, tone = toneOf(text)) => h(`span.pill.${tone}`, text);

/** A card's heading and its scrolling body, or `empty` if there is no body. */
export function panel(title, note, body, empty) {
  return [
    h('div.heading', h('h2', title), h('span.muted', note)),
    h('div.body', { tabindex: 0 }, body || h('p.empty', empty)),
  ];
}

/** A heading that starts with `>` is of figures. */
export function table(headings, rows) {
  const cells = headings.map((text) => h(text.startsWith('>') ? 'th.figure' : 'th', text.replace(/^>/, '')));
  return h('table', h('thead', h('tr', cells)), h('tbody', rows));
}
