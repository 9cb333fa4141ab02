// The card of the supervision tree.
import { h } from './dom.js';
import { clock, count, joined, plural } from './format.js';
import { causes, does, label, outline, panel, pill, toneOf } from './parts.js';
import { isRecent, latestFailures } from './snapshot.js';

const [DOWN, CRASHED_LATELY, CRASHED_ONCE, SOUND] = [0, 1, 2, 3];

const flatten = (nodes) => nodes.flatMap((node) => [node, ...flatten(node.children ?? [])]);

export function treePanel({ at, health }) {
  const all = flatten(health.tree);
  const up = all.filter(({ state }) => state === 'running').length;
  const failures = latestFailures(health, 'child');
  return panel({
    title: 'Supervision tree',
    note: all.length > 0 && `${count(up)} of ${count(all.length)} running`,
    body: outline(troubleFirst(health.tree, at), (child) => childRows(child, failures.get(child.path))),
    empty: 'This supervisor has no children.',
  });
}

function rankOf({ state, error, lastCrash }, at) {
  if (state === 'restarting' || error !== undefined) return DOWN;
  if (!lastCrash) return SOUND;
  return isRecent(lastCrash.at, at) ? CRASHED_LATELY : CRASHED_ONCE;
}

/**
 * Sorts each level by the `worst` rank in each child's subtree. Equals stay in the order in which they start.
 * `troubled` counts a child's descendants that are down or have crashed lately.
 */
function troubleFirst(nodes, at) {
  const ranked = nodes.map((node) => {
    const children = troubleFirst(node.children ?? [], at);
    const rank = rankOf(node, at);
    const troubled = children.reduce((sum, each) => sum + each.troubled + (each.rank <= CRASHED_LATELY), 0);
    return { ...node, children, rank, troubled, worst: Math.min(rank, children[0]?.worst ?? SOUND) };
  });
  return ranked.sort((a, b) => a.worst - b.worst);
}

function childRows({ id, path, kind, state, restarts, error, lastCrash, worst, troubled }, failure) {
  const tone = state === 'stopped' && error !== undefined ? 'bad' : toneOf(state);
  const shaky = tone === 'good' && worst <= CRASHED_LATELY;
  const row = h(
    'div.row',
    h(`i.dot.${shaky ? 'warn' : tone}`),
    h(
      'div.words',
      label(id, path),
      h('span.small.muted', kind),
      troubled > 0 && pill(`${count(troubled)} in trouble`, 'warn'),
      restarts > 0 && pill(plural(restarts, 'restart'), 'muted'),
    ),
    h(`span.state.${shaky ? 'muted' : tone}`, state),
  );
  const told = lastCrash?.messages.some((message) => error?.includes(message));
  return [row, error !== undefined && !told && h('p.detail', error), lastCrash && crash(lastCrash, failure)];
}

/** It opens the child's latest failure, while the supervisor still keeps that. */
function crash({ at, worker, messages, count: times }, failure) {
  const facts = joined(
    `crashed ${clock(at)}`,
    worker && `on ${worker}`,
    times > 1 && `${count(times)} in all`,
  );
  const content = [causes(messages), h('span.muted', facts)];
  return failure ? h('button.entry.detail', does('failure', failure.key), content) : h('p.detail', content);
}
