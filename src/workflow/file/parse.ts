import type * as Yaml from 'yaml';
import type { Data } from '../values/data.js';
import { LIMITS } from '../limits.js';
import { importYaml } from '../peers.js';
import { FileLocation } from './location.js';
import type { Source } from './source.js';
import { reportSyntax } from './syntax-errors.js';
import { TOO_DEEP, TreeReader } from './tree.js';

const OPTIONS = {
  resolveKnownTags: false,
  intAsBigInt: true,
  // The library's own check takes quadratic time. TreeReader makes its own.
  uniqueKeys: false,
} as const;

/**
 * Parses YAML, and so JSON too. Throws if the syntax is broken. A lesser problem, such as a duplicate key,
 * is left in `source`, to be thrown with whatever else is found.
 */
export async function parse(source: Source): Promise<{ value: Data; place: FileLocation }> {
  const yaml = await importYaml();
  const isJson = /\.jsonc?$/i.test(source.file);
  const text = isJson ? withoutComments(source.text) : source.text;
  // Under the core schema, a slip in JSON such as NaN or a missing quote would pass for text.
  const composer = new yaml.Composer({ ...OPTIONS, schema: isJson ? 'json' : 'core' });
  const documents = [...composer.compose(tokens(yaml, text, source), true, text.length)];
  for (const document of documents) reportSyntax(document, source, isJson);
  source.assertSound();

  const [document = documents[0]!, second] = documents.filter(
    ({ contents }) => contents && !(yaml.isScalar(contents) && contents.value === null),
  );
  if (second) source.refuse(second.range[0], 'A second document starts here. A file holds one.');
  const { value, range } = new TreeReader(yaml, source).read(document.contents, 0);
  return { value, place: new FileLocation(source, range) };
}

/** Blanks out the comments that people put in JSON, so that all else stays where it is. */
function withoutComments(json: string): string {
  const stringOrComment = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|\/\/[^\n]*|\/\*[^]*?(?:\*\/|$)/g;
  return json.replace(stringOrComment, (found) =>
    found.startsWith('"') ? found : found.replace(/[^\n]/g, ' '),
  );
}

/** The parser's tokens. It stops at runaway nesting, before anything recurses into it. */
function* tokens(yaml: typeof Yaml, text: string, source: Source): Generator<Yaml.CST.Token> {
  const parser = new yaml.Parser();
  for (const lexeme of new yaml.Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document, and the scalar being read.
    if (parser.stack.length > LIMITS.depth + 2) source.refuse(parser.offset - 1, TOO_DEEP);
  }
  yield* parser.end();
}
