// The card of failures. The supervisor groups and counts them, so they are there for a page that is opened later.
import { h } from './dom.js';
import { clock, count, joined, plural } from './format.js';
import { capped, causes, does, filterBox, label, matches, panel, pill, toneOf } from './parts.js';
import { failuresOf, isOngoing, isRecent } from './snapshot.js';

/** One task that fails in many ways must not push the others out of sight. Its recent and frequent causes are listed. */
const FIRST_OF_A_NAME = 3;

export const outcomePill = ({ kind, status }) =>
  pill(kind === 'child' ? `child ${status}` : status, toneOf(status));

/** A task and a child may have the same name. */
const ownerOf = ({ kind, name }) => `${kind} ${name}`;

export function failuresPanel({ at, health }, { filters, failing }) {
  const { failureGroups } = health;
  const searched = filters.failures.trim() !== '';
  const narrowed = searched || failing !== undefined;
  const found = (failing ? failuresOf(health, failing) : failureGroups).filter(
    ({ name, status, code, worker, messages }) =>
      matches(filters.failures, name, status, code, worker, ...messages),
  );
  const most = narrowed ? Infinity : FIRST_OF_A_NAME;
  const ofOwner = new Map(found.map((group) => [ownerOf(group), []]));
  for (const group of found) ofOwner.get(ownerOf(group)).push(group);
  const listed = [...ofOwner.values()]
    .flatMap((groups) => groups.sort(weightiestFirst(at)).slice(0, most))
    .sort(ongoingFirst(at));
  const lastOfOwner = new Map(listed.map((group) => [ownerOf(group), group]));
  const item = (group) => {
    const owner = ownerOf(group);
    const more = lastOfOwner.get(owner) === group ? ofOwner.get(owner).length - most : 0;
    return h('li', { 'data-key': group.key }, entry(group, at), more > 0 && moreButton(group, more));
  };

  const total = plural(failureGroups.length, 'cause');
  const unfiltered = failing ? 'The supervisor keeps none of its failures.' : 'Nothing has failed.';
  return panel({
    title: 'Failures',
    note: failureGroups.length > 0 && (narrowed ? `${count(found.length)} of ${total}` : total),
    filter: (narrowed || failureGroups.length > 0) && filterBox('failures'),
    scope: failing && [
      h('span.words', `Only ${failing.kind} `, label(failing.name)),
      h('button', does('allFailures'), 'Show all failures'),
    ],
    body: listed.length > 0 && h('ul.feed', capped(listed, item)),
    empty: searched ? 'No failure matches the filter.' : unfiltered,
  });
}

/**
 * The causes that are still happening, the oldest on top, and then the others, the latest on top. The former would
 * swap places every second if they went by their latest time, or by their place in the snapshot.
 */
function ongoingFirst(at) {
  return (a, b) =>
    isOngoing(b, at) - isOngoing(a, at) ||
    (isOngoing(a, at) ? a.firstAt - b.firstAt || a.key - b.key : b.lastAt - a.lastAt || b.key - a.key);
}

/** Which causes of one name to list. Counts that still rise keep overtaking each other, so only their digits count. */
function weightiestFirst(at) {
  const weight = (group) => (isOngoing(group, at) ? String(group.count).length : group.count);
  return (a, b) =>
    isOngoing(b, at) - isOngoing(a, at) ||
    isRecent(b.lastAt, at) - isRecent(a.lastAt, at) ||
    weight(b) - weight(a) ||
    ongoingFirst(at)(a, b);
}

function moreButton({ kind, name }, more) {
  return h(
    'button.link.more.info',
    does(kind === 'child' ? 'crashesOf' : 'failuresOf', name),
    `Show ${plural(more, 'more cause')} of ${name}`,
  );
}

function entry(group, at) {
  const { key, name, code, messages, worker, retried, varied, firstAt, lastAt } = group;
  const lasting = isOngoing(group, at) && clock(firstAt) !== clock(lastAt);
  const facts = joined(
    varied && 'the message varies',
    retried > 0 && `${count(retried)} retried`,
    worker && `on ${worker}`,
    lasting ? `${clock(firstAt)} to ${clock(lastAt)}` : clock(lastAt),
  );
  return h(
    'button.entry.failure',
    does('failure', key),
    h('span.words', label(name), outcomePill(group), code && h('code.muted', code)),
    h('span.tally', `×${count(group.count)}`),
    h('span.causes', causes(messages)),
    h('span.facts.small.muted', facts),
  );
}
