// The details of one group of failures.
import { ask, howToTurnOn, stackBlock } from './diagnostics.js';
import { h } from './dom.js';
import { outcomePill } from './failures.js';
import { ACTIVITIES, clock, count, joined, plural } from './format.js';
import { causes, does } from './parts.js';
import { facts, section, sheetHeading } from './sheet.js';
import { findWorker } from './snapshot.js';

/** It holds still until it is refreshed, so that the message, the worker and the stack are of one and the same failure. */
export function failureSheet(key, view, { signal, changed }) {
  const { run, health } = view.shown;
  const isWanted = (candidate) => candidate.key === key;
  // Another run of the service gives the same keys and ids to other things.
  const current = () => view.latest.run === run;
  const find = ({ failureGroups }) => (current() ? failureGroups.find(isWanted) : undefined);
  let group = health.failureGroups.find(isWanted);
  /** How the last request for it went, unless it went well. */
  let notice = 'Loading…';

  async function refresh() {
    if (!view.shown.diagnostics) return void (group = find(view.shown.health) ?? group);
    try {
      const fresh = find(await (await ask('failures', { token: view.token, signal })).json());
      group = fresh ?? group;
      notice = fresh ? undefined : 'The supervisor no longer keeps this failure.';
    } catch (error) {
      notice = error.message;
    }
    changed();
  }
  void refresh();

  function render() {
    const { name, code, messages, retried, varied, firstAt, lastAt, id, pool, activity, about, stack } =
      group;
    const since = (find(view.shown.health)?.count ?? 0) - group.count;
    return [
      sheetHeading(name, outcomePill(group), code && h('code.muted', code)),
      h('div.messages', causes(messages)),
      varied && h('p.muted', 'These failures have many different messages. This is the latest.'),
      facts(
        ['Count', joined(count(group.count), retried > 0 && `${count(retried)} retried`)],
        ['First', group.count > 1 && clock(firstAt)],
        ['Latest', clock(lastAt)],
        ['Worker', workerOf(group.worker, current() && findWorker(view.shown.health, group.worker))],
        ['Pool', pool],
        ['It was', ACTIVITIES[activity]],
        ['Call', id],
      ),
      about !== undefined && section('About the call', h('pre', about)),
      section(
        'Stack',
        stack ? stackBlock(stack) : !view.shown.diagnostics && howToTurnOn('stacks'),
        view.shown.diagnostics &&
          h('p.muted', { role: 'status' }, notice ?? (!stack && 'This failure has no stack.')),
      ),
      h(
        'div.controls',
        h('button', does('refresh'), 'Refresh'),
        since > 0 && h('span.muted', `It has happened ${plural(since, 'more time')} since.`),
      ),
    ];
  }

  return { render, actions: { refresh } };
}

function workerOf(id, alive) {
  if (id === undefined) return h('span.muted', 'none');
  return alive ? h('button.link.underlined.info', does('worker', id), id) : [id, h('span.muted', ' (gone)')];
}
