import type * as Yaml from 'yaml';
import type { Data } from '../data.js';
import { LIMITS } from '../limits.js';
import { importYaml } from '../peers.js';
import { Site } from './site.js';
import type { Source } from './source.js';
import { TOO_DEEP, TreeReader, UNQUOTED } from './tree.js';

const OPTIONS = {
  // Whatever a %YAML line says, "no" is text and so is a date.
  schema: 'core',
  resolveKnownTags: false,
  intAsBigInt: true,
  // The library's own check takes quadratic time. TreeReader makes its own.
  uniqueKeys: false,
} as const;

const QUOTE_IT = 'If this is text, put it in quotes.';

/** Better words for the library's errors, or a fix to add to them. */
const ADVICE: Partial<Record<Yaml.ErrorCode, (message: string) => string>> = {
  TAB_AS_INDENT: () => 'YAML does not allow tabs for indentation. Use spaces.',
  BLOCK_AS_IMPLICIT_KEY: (message) => `${message}. Check the indentation; quote text that contains ": ".`,
  BAD_DQ_ESCAPE: (message) => `${message}. Double the backslash, or use single quotes.`,
  TAG_RESOLVE_FAILED: (message) => `${message}. A value that starts with "!" is a YAML tag. ${QUOTE_IT}`,
  BAD_SCALAR_START: (message) => `${message}. ${QUOTE_IT}`,
  UNEXPECTED_TOKEN: (message) => `${message}. Check the quotes and the indentation.`,
};

/**
 * Parses YAML, and so JSON too. Throws if the syntax is broken. A lesser problem, such as a duplicate key,
 * is left in `source`, to be thrown with whatever else is found.
 */
export async function parse(source: Source): Promise<{ value: Data; site: Site }> {
  const yaml = await importYaml();
  const documents = [...new yaml.Composer(OPTIONS).compose(tokens(yaml, source), true, source.text.length)];
  for (const { errors, warnings } of documents) {
    // What follows a syntax error mostly comes of it, but each tab is a mistake of its own.
    const [first, ...rest] = [...errors, ...warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
    if (!first) continue;
    const tabs = [first, ...rest].filter(({ code }) => code === 'TAB_AS_INDENT');
    for (const { code, message, pos } of tabs.length > 0 ? tabs : [first]) {
      const line = source.text.slice(source.text.lastIndexOf('\n', pos[0]) + 1, pos[1]);
      source.report(pos[0], BARE_TEMPLATE.test(line) ? UNQUOTED : (ADVICE[code]?.(message) ?? `${message}.`));
    }
  }
  source.assertSound();

  const [document = documents[0]!, second] = documents.filter(
    ({ contents }) => contents && !(yaml.isScalar(contents) && contents.value === null),
  );
  if (second) source.refuse(second.range[0], 'A second document starts here. A file holds one.');
  const { value, span } = new TreeReader(yaml, source).read(document.contents, 0);
  return { value, site: new Site(source, span) };
}

const BARE_TEMPLATE = /^[^'"]*[:-] +\{\{/;

/** The parser's tokens. It stops at runaway nesting, before anything recurses into it. */
function* tokens(yaml: typeof Yaml, source: Source): Generator<Yaml.CST.Token> {
  const parser = new yaml.Parser();
  for (const lexeme of new yaml.Lexer().lex(source.text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document, and the scalar being read.
    if (parser.stack.length > LIMITS.depth + 2) source.refuse(parser.offset - 1, TOO_DEEP);
  }
  yield* parser.end();
}
