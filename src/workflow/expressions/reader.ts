import { suggest } from '../../../supervisor/base/options.js';
import { Fault } from '../errors.js';
import type { Place } from '../file/place.js';
import { LIMITS } from '../limits.js';
import type { Engine } from './engine.js';
import { abbreviate, Expression } from './expression.js';
import { references, syntaxError, type Reference } from './syntax.js';

/** The variables that exist at some place in a file, each with its fields, or `'any'` if they are not known. */
export type Vocabulary = Readonly<
  Partial<Record<'this' | 'inputs' | 'loop' | 'input', readonly string[] | 'any'>>
>;

/** The `}}` that ends an expression is one of the first so many after its `{{`. */
const MOST_CLOSERS = 50;

/** Examining a name means compiling its expression a few times. Past this many characters in all, a wrong one shows when it runs. */
const EFFORT = 500_000;

const OUT_OF_PLACE = new Map([
  ['loop', '"loop" exists only inside a loop. A sub-agent task gets its item through its inputs.'],
  ['this', 'A transform cannot read "this". List what it needs in "from", and read it as "input".'],
]);

/** Finds the expressions in a file's text, and reports those that could never work. */
export class ExpressionReader {
  #count = 0;
  #effort = 0;

  /** Lends `work` a reader. The compiled steps' closures go on holding it, so it lets go of the engine afterwards. */
  static using(engine: Engine, work: (reader: ExpressionReader) => void): void {
    const reader = new ExpressionReader(engine);
    work(reader);
    reader.engine = undefined as never;
  }

  private constructor(private engine: Engine) {}

  /** Splits a template into its text and its expressions. */
  template(text: string, place: Place, vocabulary: Vocabulary): (string | Expression)[] {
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
  expression(text: string, place: Place, vocabulary: Vocabulary): Expression {
    if (!text.trimStart().startsWith('{{')) return this.#read(text, place, vocabulary);
    const [first, ...rest] = this.template(text.trim(), place, vocabulary);
    if (first instanceof Expression && rest.length > 0)
      place.report(`${place.label} must be one expression. Put all of it inside one {{ }}.`);
    return first instanceof Expression ? first : new Expression(text, place.position);
  }

  /** An expression may contain `}}` itself, so it ends at the first one before which it is whole. */
  #findClose(text: string, open: number): number {
    const first = text.indexOf('}}', open + 2);
    for (let close = first, tries = 0; close >= 0 && tries < MOST_CLOSERS; tries++) {
      if (close - open > LIMITS.expressionLength) break;
      if (!syntaxError(this.engine, text.slice(open + 2, close))) return close;
      close = text.indexOf('}}', close + 1);
    }
    return first;
  }

  #read(written: string, around: Place, vocabulary: Vocabulary): Expression {
    const source = written.trim();
    const place = around.within(source);
    if (++this.#count > LIMITS.expressions)
      place.refuse(`The file has more than the limit of ${LIMITS.expressions} expressions. Split it.`);
    this.#guarded(place, () => this.#check(source, place, vocabulary));
    return new Expression(source, place.position);
  }

  #check(source: string, place: Place, vocabulary: Vocabulary): void {
    if (source === '') return place.report('The expression is empty. Write one, such as {{ inputs.name }}.');
    if (source.length > LIMITS.expressionLength)
      return place.report(
        `The expression is over the limit of ${LIMITS.expressionLength} characters. Move the work to a task.`,
      );
    const reason = syntaxError(this.engine, source);
    if (reason) {
      const fix = /[‘’“”]/.test(source)
        ? 'Use straight quotes.'
        : 'Write one JavaScript expression, with its brackets and quotes closed.';
      return place.report(`Bad expression {{ ${abbreviate(source)} }}: ${reason}. ${fix}`);
    }
    const complain = (reference: Reference): string | undefined => this.#complain(reference, vocabulary);
    const isSuspect = (reference: Reference): boolean =>
      complain(reference) !== undefined && (this.#effort += source.length) < EFFORT;
    for (const reference of references(this.engine, source, isSuspect))
      place.within(reference.text).report(complain(reference)!);
  }

  #complain({ name, field }: Reference, vocabulary: Vocabulary): string | undefined {
    if (Object.hasOwn(vocabulary, name)) {
      const fields = vocabulary[name as keyof Vocabulary]!;
      if (field === undefined || fields === 'any' || fields.includes(field) || field in Object.prototype)
        return undefined;
      return `There is no "${name}.${field}". ${suggest(field, fields)}`;
    }
    if (name === 'undefined' || name === 'arguments' || this.engine.isGlobal(name)) return undefined;
    const [owner] =
      Object.entries(vocabulary).find(([, fields]) => fields !== 'any' && fields.includes(name)) ?? [];
    const hint = owner ? `Did you mean "${owner}.${name}"?` : suggest(name, Object.keys(vocabulary));
    return OUT_OF_PLACE.get(name) ?? `"${name}" is not defined. ${hint}`;
  }

  /** An expression that breaks the compiler leaves nothing to read the rest of the file with. */
  #guarded<T>(place: Place, work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (error instanceof Fault) place.refuse(error.message);
      throw error;
    }
  }
}
