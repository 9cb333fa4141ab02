// The card of failures. The supervisor groups and counts them, so they are there for a page that is opened later.
import { h } from './dom.js';
import { clock, count, joined, plural } from './format.js';
import { capped, causes, does, filterBox, label, matches, panel, pill, toneOf } from './parts.js';
import { isRecent } from './snapshot.js';

/** One task that fails in many ways must not push the others out of sight. Its recent and frequent causes are listed. */
const FIRST_OF_A_NAME = 3;

export const outcomePill = ({ kind, status }) =>
  pill(kind === 'child' ? `child ${status}` : status, toneOf(status));

export function failuresPanel({ at, health: { failureGroups } }, { filters }) {
  const filtered = filters.failures.trim() !== '';
  const found = failureGroups.filter(({ name, status, code, worker, messages }) =>
    matches(filters.failures, name, status, code, worker, ...messages),
  );
  const recent = ({ lastAt }) => isRecent(lastAt, at);
  const most = filtered ? Infinity : FIRST_OF_A_NAME;
  const ofName = new Map();
  const kept = found
    .toSorted((a, b) => recent(b) - recent(a) || b.count - a.count || b.firstAt - a.firstAt)
    .filter(({ name }) => ofName.set(name, (ofName.get(name) ?? 0) + 1).get(name) <= most);

  // Those that keep happening would swap places every second if they went by their latest time.
  const timeOf = (group) => (recent(group) ? group.firstAt : group.lastAt);
  const listed = kept.toSorted((a, b) => recent(b) - recent(a) || timeOf(b) - timeOf(a));
  const lastOfName = new Map(listed.map((group) => [group.name, group]));
  const item = (group) => {
    const more = lastOfName.get(group.name) === group ? ofName.get(group.name) - most : 0;
    return h('li', { 'data-key': group.key }, entry(group), more > 0 && moreButton(group.name, more));
  };

  const total = plural(failureGroups.length, 'cause');
  return panel({
    title: 'Failures',
    note: failureGroups.length > 0 && (filtered ? `${count(found.length)} of ${total}` : total),
    filter: (filtered || failureGroups.length > 0) && filterBox('failures'),
    body: listed.length > 0 && h('ul.feed', capped(listed, item)),
    empty: filtered ? 'No failure matches the filter.' : 'Nothing has failed.',
  });
}

function moreButton(name, more) {
  return h(
    'button.link.more.info',
    does('failuresOf', name),
    `Show ${plural(more, 'more cause')} of ${name}`,
  );
}

function entry(group) {
  const { key, name, code, messages, worker, retried, varied, lastAt } = group;
  const facts = joined(
    varied && 'the message varies',
    retried > 0 && `${count(retried)} retried`,
    worker && `on ${worker}`,
    clock(lastAt),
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
