// node bench/chart.js RESULTS.json > docs/benchmarks.svg
// Draws what `npm run bench -- --json RESULTS.json` measured.
import { readFileSync } from 'node:fs';

const { machine, results } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const [WIDTH, LEFT, TOP, ROW] = [760, 250, 56, 28];
const height = TOP + ROW * results.length + 34;
const unit = (WIDTH - LEFT - 60) / Math.max(...results.flatMap(({ ratio, target }) => [ratio, target]));
const x = (ratio) => (LEFT + ratio * unit).toFixed(1);
const text = (left, top, words, style = '') =>
  `<text x="${left}" y="${top}" ${style}>${words.replace(/[<&]/g, (c) => `&#${c.charCodeAt(0)};`)}</text>`;

const rows = results.flatMap(({ title, ratio, target }, index) => {
  const top = TOP + index * ROW;
  return [
    text(LEFT - 10, top + 14, title, 'text-anchor="end"'),
    `<rect x="${LEFT}" y="${top}" width="${(ratio * unit).toFixed(1)}" height="19" rx="2" fill="${ratio >= 1 ? '#4c8dde' : '#e0913a'}"/>`,
    `<path d="M${x(target)} ${top - 2}v23" stroke="#1f2328" stroke-width="2"/>`,
    text(
      Number(x(Math.max(ratio, target, 1))) + 7,
      top + 14,
      `${(Math.floor(100 * ratio) / 100).toFixed(2)}×`,
    ),
  ];
});

console.log(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="${WIDTH}" height="${height}" fill="#fff"/>
${text(16, 24, "overtree's speed as a multiple of the fastest peer's", 'font-size="15" font-weight="bold"')}
${text(16, 42, 'The dashed line is the peer, and the black mark is the target.', 'fill="#59636e"')}
${rows.join('\n')}
<path d="M${x(1)} ${TOP - 4}v${ROW * results.length}" stroke="#59636e" stroke-dasharray="3 3"/>
${text(16, height - 12, machine, 'fill="#59636e"')}
</svg>`);
