// node bench/chart.js RESULTS.json > docs/benchmarks.svg
// Draws what `npm run bench -- --json RESULTS.json` measured on threads and in processes.
import { readFileSync } from 'node:fs';

const { machine, results } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const [WIDTH, LEFT, PANEL, TOP, ROW] = [860, 190, 330, 84, 22];
/** The scale is logarithmic, so that half as fast is as long a bar as twice as fast. */
const [PEER, DOUBLING] = [56, 60];
const text = (left, top, words, style = '') =>
  `<text x="${left}" y="${top}" ${style}>${words.replace(/[<&]/g, (c) => `&#${c.charCodeAt(0)};`)}</text>`;

const panels = ['Threads', 'Processes'].map((place) => ({
  place,
  loads: results.filter(({ title }) => title.startsWith(`${place}, `)),
}));
const count = panels[0].loads.length;
const height = TOP + ROW * count + 34;

const shapes = panels.flatMap(({ place, loads }, column) => {
  const x = (ratio) => Math.round(LEFT + column * PANEL + PEER + DOUBLING * Math.log2(ratio));
  const bars = loads.flatMap(({ title, ratio, target }, index) => {
    const top = TOP + index * ROW;
    const [from, to] = [x(Math.min(ratio, 1)), x(Math.max(ratio, 1))];
    return [
      column === 0 ? text(LEFT - 4, top + 12, title.slice(place.length + 2), 'text-anchor="end"') : [],
      `<rect x="${from}" y="${top}" width="${to - from}" height="15" fill="${ratio >= 1 ? '#4c8dde' : '#e0913a'}"/>`,
      target ? `<path d="M${x(target)} ${top - 2}v19" stroke="#1f2328" stroke-width="2"/>` : [],
      text(
        x(Math.max(ratio, target ?? 1, 1)) + 7,
        top + 12,
        `${(Math.floor(100 * ratio) / 100).toFixed(2)}×`,
      ),
    ].flat();
  });
  return [
    text(x(1), TOP - 12, place, 'font-weight="bold"'),
    `<path d="M${x(1)} ${TOP - 4}v${ROW * count}" stroke="#59636e" stroke-dasharray="3 3"/>`,
    ...bars,
  ];
});

console.log(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="${WIDTH}" height="${height}" fill="#fff"/>
${text(16, 24, "overtree's speed as a multiple of the fastest peer's", 'font-size="15" font-weight="bold"')}
${text(16, 42, 'The dashed line is the peer, and the black mark is the target. The scale is logarithmic.', 'fill="#59636e"')}
${shapes.join('\n')}
${text(16, height - 12, machine, 'fill="#59636e"')}
</svg>`);
