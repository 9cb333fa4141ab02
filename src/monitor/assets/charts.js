import { h, render } from './dom.js';
import { clock, compact, duration } from './format.js';
import { WINDOW_MS } from './history.js';
import { breakable, does, label } from './parts.js';
import { busiest } from './snapshot.js';

const [WIDTH, HEIGHT] = [600, 100];
const SHORTEST_SPAN_MS = 60_000;
const COLOURS = ['info', 'pink', 'teal'];

/** Draws the three charts, of all tasks or the `selected` one. `pointer` is how far across a chart the mouse is. */
export function renderCharts({ health, samples }, { selected, pointer, paused, connection }) {
  const end = samples.at(-1).at;
  const span = Math.min(WINDOW_MS, Math.max(SHORTEST_SPAN_MS, end - samples[0].at));
  const across = ({ at }) => 1 - (end - at) / span;
  const distance = (sample) => Math.abs(across(sample) - (pointer ?? 1));
  const focus = samples.reduce((best, sample) => (distance(sample) < distance(best) ? sample : best));
  const current = connection === 'live' && !paused;
  const frame = { samples, span, across, focus, current, pointing: pointer !== undefined };
  render(
    'charted',
    selected !== undefined && [
      h('span', 'The charts show only ', label(selected)),
      h('button', does('chart', selected), 'Chart all tasks'),
    ],
  );

  const figure = (key) => (sample) =>
    (selected === undefined ? sample.all : sample.byName.get(selected))?.[key];
  const latency = (name, percentile) => (sample) => sample.byName.get(name)?.[percentile];
  const latencies =
    selected === undefined
      ? busiest(health.tasks)
          .filter(([, { runMs }]) => runMs.p99 > 0)
          .slice(0, COLOURS.length)
          .map(([name]) => name)
          // By name, so that two tasks that are about as busy do not keep swapping colours.
          .sort()
          .map((name) => ({ name, read: latency(name, 'p95') }))
      : ['p50', 'p95', 'p99'].map((name) => ({ name, read: latency(selected, name) }));

  chart('throughput', frame, {
    title: 'Throughput',
    note: 'calls per second',
    format: compact,
    series: [
      { name: 'ok/s', colour: 'good', read: figure('ok'), filled: true },
      { name: 'failed/s', colour: 'bad', read: figure('failed'), filled: true },
    ],
  });
  chart('latency', frame, {
    title: 'Latency',
    note: selected === undefined ? 'p95 run time, busiest tasks' : 'run time',
    format: duration,
    stacked: selected === undefined,
    scale: selected === undefined ? logarithmic : linear,
    series: latencies.map((line, index) => ({ ...line, colour: COLOURS[index] })),
  });
  chart('queue', frame, {
    title: 'Queue depth',
    note: 'calls',
    format: compact,
    series: [
      { name: 'queued', colour: 'warn', read: figure('queued'), filled: true },
      { name: 'running', colour: 'info', read: figure('running') },
    ],
  });
}

function chart(id, frame, { title, note, format, series, stacked, scale = linear }) {
  const { samples, span, across, focus, current, pointing } = frame;
  const values = series.flatMap(({ read }) => samples.map(read)).filter((value) => value !== undefined);
  const { ticks, share } = scale(values);
  const x = (sample) => (WIDTH * across(sample)).toFixed(1);
  const y = (value) => (HEIGHT * (1 - share(value))).toFixed(1);

  const legend = series.map(({ name, colour, read }) =>
    h(
      'div',
      h('strong', read(focus) === undefined ? '–' : format(read(focus))),
      h('span.muted', h(`i.dot.${colour}`), breakable(name)),
    ),
  );
  const lines = series.flatMap(({ colour, read, filled }) =>
    stretches(samples, read).map((stretch) => {
      // "h0" makes a dot of a single sample.
      const d = `M${stretch.map((sample) => `${x(sample)},${y(read(sample))}`).join('L')}h0`;
      const area = filled && h(`path.area.${colour}`, { d: `${d}V${HEIGHT}H${x(stretch[0])}Z` });
      return [area, h(`path.line.${colour}`, { d })];
    }),
  );
  const gaps = samples.flatMap((sample, index) => {
    if (sample.joined || index === 0) return [];
    const from = x(samples[index - 1]);
    return h('rect.gap', { x: from, width: (x(sample) - from).toFixed(1), height: HEIGHT });
  });
  const picture = h(
    'svg',
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': title },
    gaps,
    ticks.map((tick) => h('line.grid', { x2: WIDTH, y1: y(tick), y2: y(tick) })),
    lines,
    pointing && h('line.pointer', { x1: x(focus), x2: x(focus), y2: HEIGHT }),
  );
  render(
    id,
    h('div.heading', h('h2', title), h('span.note', note)),
    h(stacked ? 'div.legend.stacked' : 'div.legend', legend),
    h(
      'div.plot',
      h(
        'div.ticks',
        ticks.map((tick) => h('span', format(tick))),
      ),
      picture,
      h(
        'div.times',
        h('span', `${duration(span).replace(' 0s', '')} ${current ? 'ago' : 'earlier'}`),
        gaps.length > 0 && h('span.gap-key', 'not connected'),
        h('span', pointing || !current ? clock(focus.at) : 'now'),
      ),
    ),
  );
}

/** The runs of samples that have a value and no gap between them. */
function stretches(samples, read) {
  const runs = [[]];
  for (const sample of samples) {
    const known = read(sample) !== undefined;
    if (!known || !sample.joined) runs.push([]);
    if (known) runs.at(-1).push(sample);
  }
  return runs.filter((run) => run.length > 0);
}

// A scale gives evenly spaced ticks, from the top down, and a value's share of the height.

function linear(values) {
  const half = Math.max(2, ...values) / 2;
  const unit = 10 ** Math.floor(Math.log10(half));
  const step = unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * unit >= half);
  return { ticks: [2 * step, step, 0], share: (value) => value / (2 * step) };
}

/** Tasks differ by orders of magnitude. */
function logarithmic(values) {
  const powers = values.map((value) => Math.log10(Math.max(value, 0.001)));
  const low = powers.length > 0 ? Math.floor(Math.min(...powers)) : 0;
  const range = Math.max(1, Math.ceil(Math.max(low, ...powers)) - low);
  const step = Math.ceil(range / 4);
  const steps = Math.ceil(range / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, index) => 10 ** (low + step * (steps - index))),
    share: (value) => Math.max(0, (Math.log10(value) - low) / (step * steps)),
  };
}
