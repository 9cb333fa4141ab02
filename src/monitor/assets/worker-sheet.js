// The details of one worker, with its stack and a profile on request.
import { ask, howToTurnOn, stackBlock } from './diagnostics.js';
import { h } from './dom.js';
import { ACTIVITIES, clock, count, duration, joined } from './format.js';
import { capped, does, label, pill } from './parts.js';
import { facts, section, sheetHeading } from './sheet.js';
import { findWorker } from './snapshot.js';
import { longestFirst, stateOf } from './workers.js';

const PROFILE_SECONDS = [1, 5, 30];

export function workerSheet(id, view, { signal, changed }) {
  const { run } = view.shown;
  const get = (what) => ask(`workers/${encodeURIComponent(id)}/${what}`, { token: view.token, signal });
  /** Each is `{ busy?, text?, tone?, result? }`. */
  const requests = { stack: {}, profile: {} };

  async function perform(name, text, work) {
    if (requests[name].busy) return;
    requests[name] = { busy: true, text };
    requests[name] = await work().catch((error) => ({ text: error.message, tone: 'bad' }));
    changed();
  }

  const actions = {
    stack: () =>
      perform('stack', 'Asking the worker…', async () => {
        const result = await (await get('stack')).json();
        return { result, text: `At ${clock(Date.now())} it was ${ACTIVITIES[result.activity]}.` };
      }),
    profile: (seconds) =>
      perform('profile', `Recording for ${seconds} s. Keep this open.`, async () => {
        const response = await get(`profile?seconds=${seconds}`);
        const [, file = 'worker.cpuprofile'] =
          /filename="(.+)"/.exec(response.headers.get('content-disposition')) ?? [];
        save(await response.blob(), file);
        return { text: `Saved ${file}. Open it in the Performance panel of Chrome's developer tools.` };
      }),
  };

  function render() {
    // Another run of the service gives the same id to another worker.
    const { pool, worker } = (view.latest.run === run && findWorker(view.shown.health, id)) || {};
    return [
      sheetHeading(id, pill(worker ? stateOf(worker) : 'gone')),
      worker ? workerFacts(pool, worker) : h('p.muted', 'This worker has exited.'),
      pool?.isolation === 'remote'
        ? section(
            'Stack',
            h('p.muted', 'A node of a remote pool cannot be inspected from here. Use its own monitor.'),
          )
        : view.shown.diagnostics
          ? inspection(requests, worker !== undefined)
          : section('Stack', howToTurnOn('stacks or profiles')),
      // This changes every second, so it is last, where it moves nothing else.
      worker?.tasks.length > 0 && section('Running now', taskList(worker.tasks)),
    ];
  }

  return { render, actions };
}

function workerFacts(pool, { pid, utilization, memoryMb, completed }) {
  return facts(
    ['Pool', joined(pool.name, pool.name !== pool.isolation && pool.isolation)],
    ['Process', pid],
    ['Load', `${Math.round(100 * utilization)}%`],
    ['Memory', memoryMb > 0 && `${count(memoryMb)} MB`],
    ['Done', count(completed)],
  );
}

function inspection({ stack, profile }, alive) {
  // A button that is `disabled` would lose the focus.
  const button = (request, action, text) =>
    h('button', { ...action, 'aria-disabled': Boolean(request.busy) }, text);
  const progress = ({ text, tone = 'muted' }) => h(`p.${tone}`, { role: 'status' }, text);
  const { result } = stack;
  return [
    (alive || stack.text !== undefined) &&
      section(
        'Stack',
        h('div.controls', alive && button(stack, does('stack'), 'Take stack'), progress(stack)),
        result?.reason !== undefined && h('p', result.reason),
        result?.stack ? stackBlock(result.stack) : undefined,
        result?.tasks.length > 0 && taskList(result.tasks),
      ),
    (alive || profile.text !== undefined) &&
      section(
        'Download a CPU profile',
        h(
          'div.controls',
          alive &&
            PROFILE_SECONDS.map((seconds) =>
              button(profile, does('profile', seconds), `Record ${seconds} s`),
            ),
          progress(profile),
        ),
      ),
  ];
}

function taskList(tasks) {
  const item = ({ id, name, runningMs, about }) =>
    h(
      'li',
      h(
        'div.row',
        h('div.words', label(name), h('span.small.muted', id)),
        h('span.state', duration(runningMs)),
      ),
      about !== undefined && h('pre', about),
    );
  return h('ul.calls', capped(longestFirst(tasks), item));
}

function save(blob, file) {
  const href = URL.createObjectURL(blob);
  h('a', { href, download: file }).click();
  // Some browsers read it only after the click has returned.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
