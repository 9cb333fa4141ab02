import type { Position } from '../errors.js';
import type { Source } from './source.js';

/** Where a value is written, as offsets in the text. An alias shares the children of its anchor. */
export interface Span {
  readonly start: number;
  readonly end: number;
  /** Where its key starts, if it is in a map. */
  readonly key?: number;
  readonly children?: ReadonlyMap<string | number, Span>;
}

/** A value's place in a file, for saying what is wrong with it. */
export class Site {
  constructor(
    readonly source: Source,
    private readonly span: Span,
    /** What a message calls the value. */
    readonly label = 'The file',
  ) {}

  /** The site of a field or an element. One that is not written is where its parent is. */
  at(key: string | number): Site {
    const label = typeof key === 'number' ? `Item ${key + 1} of ${this.label}` : JSON.stringify(key);
    return new Site(this.source, this.span.children?.get(key) ?? this.span, label);
  }

  /** The site of some text, `from` or more characters into a string. If it is written otherwise, the string's. */
  within(text: string, from = 0): Site {
    const { start, end } = this.span;
    const found = this.source.text.slice(start, end).indexOf(text, from);
    return found < 0 ? this : new Site(this.source, { start: start + found, end }, this.label);
  }

  get key(): Site {
    const { key = this.span.start } = this.span;
    return new Site(this.source, { start: key, end: key }, this.label);
  }

  get position(): Position {
    return this.source.position(this.span.start);
  }

  report(message: string): undefined {
    this.source.report(this.span.start, message);
  }

  refuse(message: string): never {
    this.source.refuse(this.span.start, message);
  }
}
