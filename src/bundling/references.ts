/** Where source code names a file for workers to load. In a bundle such a name leads nowhere, so it is replaced. */
import { dirname, resolve } from 'node:path';

export const SCRIPT = /\.[cm]?[jt]sx?$/;

/** A file that has none of these words may say `module: __filename` to a logger. */
export const MENTION = /overtree|define(Task|Actor|Agent)|importTask/;

/** Space and comments. */
const GAP = /(?:\s|\/\*+[^*]*\*\/|\/\/.*\r?\n)*/.source;
const OPTION = /\bmodule(?:['"]?\s*:|(?:\s*:\s*string)?\s*=)/.source;
const OWN_FILE = /(?:import\.meta\.(?:url|filename)|__filename)(?=!?\s*(?:[,;}]|as\s|\/[/*]|$))/.source;
const IMPORT_TASK = /\bimportTask\s*(?:<[^()]*>)?\(/.source;
const OTHER_FILE = /new URL\(\s*['"]([^'"]+)['"]\s*,\s*import\.meta\.url,?\s*\)/.source;

// The first word is looked for first, or every position in a long comment would look back over it.
const REFERENCE = new RegExp(
  `(?=import|__filename)(?<=${OPTION}${GAP})${OWN_FILE}|(?=new )(?<=${IMPORT_TASK}${GAP})${OTHER_FILE}`,
  'gm',
);

function targetOf(file: string, relative: string | undefined): string {
  return relative === undefined ? file : resolve(dirname(file), relative);
}

/** The task modules that the `source` of `file` names. */
export function findReferences(source: string, file: string): string[] {
  if (!MENTION.test(source)) return [];
  return [...new Set([...source.matchAll(REFERENCE)].map(([, relative]) => targetOf(file, relative)))];
}

/** `source`, with the expression that `pathOf` gives in place of each reference. No line moves. */
export function replaceReferences(source: string, file: string, pathOf: (module: string) => string): string {
  return source.replace(
    REFERENCE,
    (reference, relative?: string) => pathOf(targetOf(file, relative)) + reference.replace(/.+/g, ''),
  );
}

/**
 * An expression for the path of `name`, in or above one of the folders that `starts` are expressions for. It imports
 * nothing, so that it fits in a module of either kind, and no bundler takes an interest in it.
 */
export function searchFor(name: string, starts: readonly string[]): string {
  return `(${search.toString().replace(/\s+/g, ' ')})(${JSON.stringify(name)}, [${starts.join(', ')}])`;
}

function search(name: string, starts: string[]): string {
  const fs = process.getBuiltinModule('node:fs');
  const path = process.getBuiltinModule('node:path');
  for (let folder of starts) {
    while (!fs.existsSync(path.join(folder, name)) && folder !== path.dirname(folder))
      folder = path.dirname(folder);
    if (fs.existsSync(path.join(folder, name))) return fs.realpathSync(path.join(folder, name));
  }
  return path.join(starts[0]!, name);
}
