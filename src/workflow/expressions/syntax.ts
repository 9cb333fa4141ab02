/** What can be known of an expression without running it. QuickJS exposes no syntax tree, so its compiler is asked. */
import type { Engine } from './engine.js';

const WORD = String.raw`[\p{ID_Start}$_][\p{ID_Continue}$]*`;
/** A word that does not follow a dot, unless that is a spread, and the field read from it, if any. */
const NAME = new RegExp(String.raw`(?<![\p{ID_Continue}$#]|(?<!\.\.)\.)(${WORD})(?:\??\.(${WORD}))?`, 'gu');

/** A variable that an expression reads and does not declare, such as `inputs` in `inputs.file`. */
export interface Reference {
  readonly name: string;
  readonly field: string | undefined;
  /** As it is written. */
  readonly text: string;
}

/** Why `source` is not one expression, if it is not. */
export function syntaxError(engine: Engine, source: string): string | undefined {
  // `a), (b` would pass inside one kind of bracket, but not inside both.
  return compile(engine, source) ?? engine.syntaxError(`(function () { return [${source}\n]; })`);
}

/** The references in a valid expression, among those that `isSuspect`. It may miss one, but never invents one. */
export function references(
  engine: Engine,
  source: string,
  isSuspect: (reference: Reference) => boolean,
): Reference[] {
  const compiles = (code: string): boolean => compile(engine, code) === undefined;
  const found = new Map<string, Reference>();
  for (const match of source.matchAll(NAME)) {
    const [text, name, field] = match as unknown as [string, string, string | undefined];
    const reference = { name, field, text };
    if (found.has(text) || !isSuspect(reference)) continue;

    const [before, after] = [source.slice(0, match.index), source.slice(match.index + name.length)];
    // A keyword would be at home in a string, a comment or a key. A field access would not be in a label.
    const isVariable = !compiles(`${before}else${after}`) && compiles(`${before}eval.x${after}`);
    if (isVariable && !/typeof[\s(]+$/.test(before) && !mayBeBound(name, source, compiles))
      found.set(text, reference);
  }
  return [...found.values()];
}

/** Whether the expression itself may give `name` a meaning, or the language does. */
function mayBeBound(name: string, source: string, compiles: (code: string) => boolean): boolean {
  if (/\bclass\b/.test(source)) return true;
  // A function or a method has a `this` of its own.
  if (name === 'this') return /\)\s*\{/.test(source);
  // Strict code may read `eval`, but not declare it.
  const renamed = source.replace(NAME, (all, word: string) =>
    word === name ? `eval${all.slice(word.length)}` : all,
  );
  return !compiles(`(${name}) => 0`) || !compiles(renamed);
}

function compile(engine: Engine, source: string): string | undefined {
  return engine.syntaxError(`(function () { return (${source}\n); })`);
}
