import { isInRun } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import { own, type Data, type Fields } from '../values/data.js';
import { locate, type FilePosition } from '../errors.js';
import { pace } from '../../shared/pace.js';
import type { Reads } from './reads.js';
import { evaluateRepeatably } from './repeatable.js';
import { evaluate, evaluateNow } from '../sandbox/shared-engine.js';

/** What an expression can see, and whose work it is. */
export interface ExpressionScope {
  readonly ctx: TaskContext;
  readonly inputs: Fields;
  readonly loop?: Fields;
  readonly input?: Data | (Data | undefined)[];
  /** Set in the steps of an `on_error`. */
  readonly error?: Fields;
  /** Gives `this`, with at least the named fields; all of them if none are named. */
  readonly state?: { view(names?: readonly string[]): Promise<Fields> };
}

const PLAIN_PATH = /^(this|inputs|loop|input|error)(\.[A-Za-z_$][\w$]*)*$/;

/** One JavaScript expression that is known to compile. */
export class Expression {
  /** Set if it does nothing but read fields, as most do. */
  readonly #path: string[] | undefined;

  constructor(
    readonly source: string,
    readonly position: FilePosition,
    private readonly reads: Reads,
  ) {
    this.#path = PLAIN_PATH.test(source) ? source.split('.') : undefined;
  }

  /** The value may be shared with the scope, so copy it before it is kept or handed out. */
  value(scope: ExpressionScope): Promise<Data | undefined> {
    return this.#evaluate(scope, false);
  }

  /** The value of a transform, without waiting. The sandbox must have been started. */
  valueNow({ inputs, input }: Pick<ExpressionScope, 'inputs' | 'input'>): Data | undefined {
    return evaluateNow({ source: this.source, asTest: false, roots: [undefined, inputs, undefined, input] });
  }

  async holds(scope: ExpressionScope): Promise<boolean> {
    return Boolean(await this.#evaluate(scope, true));
  }

  /** Gives a `Fault` this expression's position. */
  blame(error: unknown): unknown {
    return locate(error, this.position, `In {{ ${abbreviate(this.source)} }}: `);
  }

  async #evaluate(
    { ctx, state, inputs, loop, input, error }: ExpressionScope,
    asTest: boolean,
  ): Promise<Data | undefined> {
    const { source, reads } = this;
    const self = await state?.view(reads.fields);
    const found = this.#path?.reduce<unknown>(own, { this: self, inputs, loop, input, error });
    if (found !== undefined) return found as Data;

    await pace();
    ctx.throwIfCancelled();
    const roots = [self, reads.inputs ? inputs : undefined, reads.loop ? loop : undefined, input] as const;
    const request = { source, asTest, roots: error ? ([...roots, error] as const) : roots };
    return (isInRun(ctx) ? evaluateRepeatably(ctx, request) : evaluate(request)).catch((thrown: unknown) => {
      throw this.blame(thrown);
    });
  }
}

export function abbreviate(source: string): string {
  const line = source.trim().replace(/\s+/g, ' ');
  return line.length > 60 ? `${line.slice(0, 59)}…` : line;
}
