// Everything on the page is built here, from nodes. No string is ever parsed as markup.

const SVG_TAGS = new Set(['svg', 'path', 'line', 'rect']);

export const element = (id) => document.getElementById(id);

/** `h('td.figure', { title }, 'text', child)`. Children may be nested arrays; `false` and nullish ones are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length > 0) node.setAttribute('class', classes.join(' '));
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== false && (child ?? null) !== null));
  return node;
}

/**
 * Makes an element's content this, changing only what differs, so that focus, scrolling and selection survive.
 * A node with a `data-key` stands for one thing: it follows that thing to its new place, and is never reused for another.
 */
export function render(id, ...children) {
  const root = element(id);
  const focused = root.contains(document.activeElement) ? document.activeElement : undefined;
  const fallback = focused?.parentElement.closest('[tabindex]');
  patchChildren(root, h('div', {}, children));
  // What had the focus is gone. The keyboard goes on from its list, and not from the top of the page.
  if (focused && !focused.isConnected) fallback?.focus({ preventScroll: true });
}

const identityOf = (node) => `${node.nodeName} ${node.dataset?.key}`;

function patchChildren(live, wanted) {
  const unused = new Map();
  for (const old of live.childNodes) {
    const alike = unused.get(identityOf(old));
    if (alike) alike.push(old);
    else unused.set(identityOf(old), [old]);
  }
  const nodes = [...wanted.childNodes].map((node) => {
    const old = unused.get(identityOf(node))?.shift();
    if (old instanceof Element) patchElement(old, node);
    else if (old && old.data !== node.data) old.data = node.data;
    return old ?? node;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  arrange(live, nodes);
}

/** A node that is moved loses the focus, so the others are moved around the one that has it. */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patchElement(live, wanted) {
  for (const name of live.getAttributeNames()) if (!wanted.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (live.getAttribute(name) !== value) live.setAttribute(name, value);
  }
  patchChildren(live, wanted);
}
