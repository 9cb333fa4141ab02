import type { Engine } from '../sandbox/engine.js';

/** Why `source` is not one expression, if it is not. QuickJS is the judge, as it is what will run it. */
export function syntaxError(engine: Engine, source: string): string | undefined {
  // `a), (b` would pass inside one kind of bracket, but not inside both.
  return (
    engine.syntaxError(`(function () { return (${source}\n); })`) ??
    engine.syntaxError(`(function () { return [${source}\n]; })`)
  );
}
