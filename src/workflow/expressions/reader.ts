import { lazyImport } from '../../shared/lazy-import.js';
import { Fault } from '../errors.js';
import type { FileLocation } from '../file/location.js';
import { LIMITS } from '../limits.js';
import type { Engine } from '../sandbox/engine.js';
import { abbreviate, Expression } from './expression.js';
import { complaintAbout, type Vocabulary } from './names.js';
import { readsOf } from './reads.js';
import type { findReferences, Reference } from './references.js';
import { withEngine } from '../sandbox/shared-engine.js';
import { syntaxError } from './syntax.js';

/** The `}}` that ends an expression is one of the first so many after its `{{`. */
const MOST_CLOSERS = 50;

const importReferences = lazyImport(() => import('./references.js'));

/** Finds the expressions in a file's text, and reports those that could never work. */
export class ExpressionReader {
  #count = 0;
  #engine: Engine | undefined;

  /** Lends `work` a reader. The compiled steps' closures go on holding it, so it lets go of the engine afterwards. */
  static async using(work: (reader: ExpressionReader) => void): Promise<void> {
    // Workers import the modules that define workflows, and most of them never need the parser.
    const { findReferences } = await importReferences();
    await withEngine((engine) => {
      const reader = new ExpressionReader(engine, findReferences);
      work(reader);
      reader.#engine = undefined;
    });
  }

  private constructor(
    engine: Engine,
    private readonly find: typeof findReferences,
  ) {
    this.#engine = engine;
  }

  /** Splits a template into its text and its expressions. */
  template(text: string, place: FileLocation, vocabulary: Vocabulary): (string | Expression)[] {
    const parts: (string | Expression)[] = [];
    let from = 0;
    for (let open; (open = text.indexOf('{{', from)) >= 0;) {
      const close = this.#guarded(place, () => this.#findClose(text, open));
      if (close < 0) {
        place
          .within(text.slice(open, open + 20), open)
          .report(`This "{{" has no "}}". For the braces themselves, write {{ '{{' }}.`);
        break;
      }
      parts.push(
        text.slice(from, open),
        this.#read(text.slice(open + 2, close), place.within(text.slice(open, close), open), vocabulary),
      );
      from = close + 2;
    }
    return [...parts, text.slice(from)].filter((part) => part !== '');
  }

  /** Reads a field that is always an expression, so that the `{{ }}` around it may be left out. */
  expression(text: string, place: FileLocation, vocabulary: Vocabulary): Expression {
    if (!text.trimStart().startsWith('{{')) return this.#read(text, place, vocabulary);
    const [first, ...rest] = this.template(text.trim(), place, vocabulary);
    if (first instanceof Expression && rest.length > 0)
      place.report(`${place.label} must be one expression. Put all of it inside one {{ }}.`);
    return first instanceof Expression ? first : new Expression(text, place.position, readsOf(text, []));
  }

  /** An expression may contain `}}` itself, so it ends at the first one before which it is whole. */
  #findClose(text: string, open: number): number {
    const first = text.indexOf('}}', open + 2);
    for (let close = first, tries = 0; close >= 0 && tries < MOST_CLOSERS; tries++) {
      if (close - open > LIMITS.expressionLength) break;
      if (!syntaxError(this.#engine!, text.slice(open + 2, close))) return close;
      close = text.indexOf('}}', close + 1);
    }
    return first;
  }

  #read(written: string, around: FileLocation, vocabulary: Vocabulary): Expression {
    const source = written.trim();
    const place = around.within(source);
    if (++this.#count > LIMITS.expressions)
      place.refuse(`The file has more than the limit of ${LIMITS.expressions} expressions. Split it.`);
    const complaint = this.#guarded(place, () => this.#checkSyntax(source));
    if (complaint) place.report(complaint);
    const references = complaint ? undefined : this.find(source);
    this.#checkNames(source, references ?? [], place, vocabulary);
    return new Expression(source, place.position, readsOf(source, references));
  }

  #checkSyntax(source: string): string | undefined {
    if (source === '') return 'The expression is empty. Write one, such as {{ inputs.name }}.';
    if (source.length > LIMITS.expressionLength)
      return `The expression is over the limit of ${LIMITS.expressionLength} characters. Move the work to a task.`;
    const reason = syntaxError(this.#engine!, source);
    if (!reason) return undefined;
    const fix = /[‘’“”]/.test(source)
      ? 'Use straight quotes.'
      : 'Write one JavaScript expression, with its brackets and quotes closed.';
    return `Bad expression {{ ${abbreviate(source)} }}: ${reason}. ${fix}`;
  }

  /** A mistake that an expression repeats is reported once. */
  #checkNames(
    source: string,
    references: readonly Reference[],
    place: FileLocation,
    vocabulary: Vocabulary,
  ): void {
    const isGlobal = (name: string): boolean => this.#engine!.isGlobal(name);
    const reported = new Set<string>();
    for (const reference of references) {
      const { text, offset } = reference;
      const complaint = !reported.has(text) && complaintAbout(reference, source, vocabulary, isGlobal);
      if (!complaint) continue;
      reported.add(text);
      place.within(text, offset).report(complaint);
    }
  }

  /** An expression that breaks the compiler leaves nothing to read the rest of the file with. */
  #guarded<T>(place: FileLocation, work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (error instanceof Fault) place.refuse(error.message);
      throw error;
    }
  }
}
