import type * as Yaml from 'yaml';
import type { Source } from './source.js';
import { UNQUOTED } from './tree.js';

const QUOTE_IT = 'If this is text, put it in quotes.';

/** What to do about each of the library's errors. */
const FIXES: Partial<Record<Yaml.ErrorCode, string>> = {
  BLOCK_AS_IMPLICIT_KEY: 'Check the indentation; quote text that contains ": ".',
  MULTILINE_IMPLICIT_KEY: 'Each key needs a colon and a space after it.',
  BAD_DQ_ESCAPE: 'Double the backslash, or use single quotes.',
  TAG_RESOLVE_FAILED: `A value that starts with "!" is a YAML tag. ${QUOTE_IT}`,
  BAD_SCALAR_START: QUOTE_IT,
};

/** Causes that the library's errors do not name. Each is looked for on the line of the error. */
const CULPRITS: [RegExp, string][] = [
  [/^```/, 'This is a Markdown code fence. Remove it, and the one that closes it.'],
  [/\u00a0/, 'This is a no-break space. Type an ordinary one.'],
  [/\{\{(?<=^[^'"]*[:-] +\{\{)/, UNQUOTED],
];

/** Reports the first syntax error, as the rest mostly come of it. Each tab, though, is a mistake of its own. */
export function reportSyntax(
  { errors, warnings }: Yaml.Document.Parsed,
  source: Source,
  isJson: boolean,
): void {
  const [first] = [...errors, ...warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
  if (!first) return;
  const {
    code,
    message,
    pos: [at],
  } = first;

  const start = at - source.position(at).column + 1;
  const [line] = source.text.slice(start, start + 1000).split('\n', 1) as [string];
  for (const [pattern, explanation] of CULPRITS) {
    const column = line.search(pattern);
    if (column >= 0) return source.report(start + column, explanation);
  }
  if (isJson && code === 'TAG_RESOLVE_FAILED')
    return source.report(at, 'This is not JSON. Put text in double quotes.');

  const tabs = isJson ? [] : errors.filter((error) => error.code === 'TAB_AS_INDENT');
  for (const { pos } of tabs) source.report(pos[0], 'YAML does not allow tabs for indentation. Use spaces.');
  if (tabs.length === 0)
    source.report(at, `${message}. ${FIXES[code] ?? 'Check the quotes, brackets and indentation.'}`);
}
