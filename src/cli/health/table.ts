/** Text for a terminal, kept apart from its colours until the last moment, so that widths are right and nothing is obeyed. */
import { printable } from '../command.js';

const TONES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
const WIDEST_COLUMN = 40;

export type Tone = keyof typeof TONES;
export type Cell = string | readonly [text: string, tone: Tone | undefined];
/** `standsFor` is how many rows a line counts in place of showing them. */
export type Line = readonly Cell[] & { readonly standsFor?: number };

const textOf = (cell: Cell): string => printable(String(typeof cell === 'object' ? cell[0] : cell));
const toneOf = (cell: Cell): Tone | undefined => (typeof cell === 'object' ? cell[1] : undefined);

function clip(text: string, width: number): string {
  const characters = [...text];
  if (characters.length <= width) return text;
  return width > 0 ? `${characters.slice(0, width - 1).join('')}…` : '';
}

/** Cuts out the middle, as long names mostly differ at their ends. */
function shorten(text: string, width: number): string {
  const characters = [...text];
  if (characters.length <= width) return text;
  const head = Math.floor(width / 3);
  return `${characters.slice(0, head).join('')}…${characters.slice(head + 1 - width).join('')}`;
}

/** A heading and its rows, in columns. A heading that starts with `>` is of figures, which go to the right. */
export function table(headings: readonly string[], rows: readonly Line[]): Line[] {
  if (rows.length === 0) return [];
  const all = [headings.map((heading): Cell => [heading.replace(/^>/, ''), 'dim']), ...rows];
  const widths = headings.map((_, column) =>
    all.reduce((widest, row) => Math.max(widest, Math.min(WIDEST_COLUMN, textOf(row[column]!).length)), 0),
  );
  return all.map((row) =>
    row.map((cell, column): Cell => {
      const figure = headings[column]!.startsWith('>');
      if (column === row.length - 1 && !figure) return cell;
      const width = widths[column]!;
      const text = shorten(textOf(cell), width);
      return [`${figure ? text.padStart(width) : text.padEnd(width)}  `, toneOf(cell)];
    }),
  );
}

/** One line, cut to `width`, in colour if standard output shows it. */
export function paint(line: Line, width = Infinity): string {
  const colour = process.stdout.isTTY && process.stdout.hasColors();
  let painted = '';
  for (const [index, cell] of line.entries()) {
    const text = clip(index === line.length - 1 ? textOf(cell).trimEnd() : textOf(cell), width);
    const tone = toneOf(cell);
    width -= [...text].length;
    painted += colour && tone && text ? `\x1b[${TONES[tone]}m${text}\x1b[0m` : text;
  }
  return painted.trimEnd();
}

/** The line that ends a table of which `rows` are left out, or no line if none are. */
export function leftOut(rows: number, detail = ''): Line[] {
  const line: Line = [[`… ${rows} more${detail}`, 'dim']];
  return rows > 0 ? [Object.assign(line, { standsFor: rows })] : [];
}

/** At most `most` lines, the last of which then says how much is left out. */
function cut(section: readonly Line[], most: number): readonly Line[] {
  if (section.length <= most) return section;
  const rows = section.slice(most - 1).reduce((sum, { standsFor = 1 }) => sum + standsFor, 0);
  return [...section.slice(0, most - 1), ...leftOut(rows)];
}

/** Sections with a blank line between them. To fit `height`, the longest are cut, and say how much is left out. */
export function stack(sections: readonly (readonly Line[])[], height = Infinity): Line[] {
  const shown = sections.filter((section) => section.length > 0);
  const total = (most: number): number =>
    shown.reduce((sum, { length }) => sum + Math.min(length, most) + 1, -1);
  let most = height;
  while (most > 3 && total(most) > height) most--;
  return shown.flatMap((section): Line[] => [[], ...cut(section, most)]).slice(1, height + 1);
}
