import { createContext, Script } from 'node:vm';
import type { QuickJSContext, QuickJSHandle } from 'quickjs-emscripten-core';
import { formatDuration } from '../../../supervisor/base/duration.js';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import type { Data } from '../values/data.js';
import { Fault } from '../errors.js';
import { LIMITS, MIB } from '../limits.js';
import { hasDescriptors } from '../../../supervisor/base/descriptors.js';
import { pace } from '../../shared/pace.js';
import { instantiate } from './instance.js';
import { Loans } from './loans.js';
import { ReadingsWanted, type Readings } from './readings.js';

const STACK_BYTES = 128 * 1024;

/** V8's watchdog runs an event loop of its own, and Node aborts the process if that cannot open its descriptors. */
const WATCHDOG_DESCRIPTORS = 8;

/** Without a call, an object literal or an assignment, an expression has no way to loop. */
const MAY_LOOP = /[({`]|[^=!<>]=[^=]/;

export interface Evaluation {
  readonly source: string;
  /** Give only whether the value is truthy. */
  readonly asTest: boolean;
  readonly roots: readonly [self: unknown, inputs: unknown, loop: unknown, input: unknown, error?: unknown];
  /** Default: the real clock and random numbers. With `null`, an expression that asks for either throws `ReadingsWanted`. */
  readonly readings?: Readings | null;
}

interface Answer {
  readonly value?: Data;
  readonly error?: string;
  readonly wantsReadings?: true;
}

/**
 * One QuickJS instance, in a memory of its own. It is never disposed of piece by piece: dropping it frees
 * everything, whatever state it is in. Once it is `broken` it must not be used again.
 */
export class Engine {
  broken: 'memory' | 'otherwise' | undefined;
  /** How many evaluations it has begun. */
  uses = 0;
  readonly #context: QuickJSContext;
  readonly #evaluate: QuickJSHandle;
  #loans = new Loans();

  static async start(): Promise<Engine> {
    const { quickjs, memory, guest } = await instantiate();
    // Each part takes a few milliseconds.
    await pace();
    const context = quickjs.newContext();
    await pace();
    return new Engine(context, memory, guest);
  }

  private constructor(
    context: QuickJSContext,
    private readonly memory: { readonly exhausted: boolean },
    guest: string,
  ) {
    context.runtime.setMaxStackSize(STACK_BYTES);
    const fetchEntries = context.newFunction('fetchEntries', (request) => {
      const [loan, key] = JSON.parse(context.getString(request)) as [number, string | null];
      return context.newString(JSON.stringify(this.#loans.entries(loan, key)));
    });
    this.#context = context;
    this.#evaluate = context
      .callFunction(context.evalCode(guest).unwrap(), context.undefined, fetchEntries)
      .unwrap();
  }

  /** Why `code` does not compile, if it does not. Nothing is run. */
  syntaxError(code: string): string | undefined {
    const context = this.#context;
    const result = this.#guarded(() =>
      context.evalCode(code, 'expression', { compileOnly: true, strict: true, type: 'global' }),
    );
    const reason = result.error && (context.dump(result.error) as Error).message;
    result.dispose();
    return reason;
  }

  isGlobal(name: string): boolean {
    const context = this.#context;
    return context.getProp(context.global, name).consume((value) => context.typeof(value) !== 'undefined');
  }

  /** Throws a `Fault` if the expression does, or passes a limit. */
  evaluate({ source, asTest, roots, readings }: Evaluation): Data | undefined {
    const mayLoop = MAY_LOOP.test(source);
    if (mayLoop && !hasDescriptors(WATCHDOG_DESCRIPTORS))
      throw new Fault('Too many files are open (EMFILE) to time it. Try again later, or raise "ulimit -n".');
    const context = this.#context;
    const wrapped = roots.map((root) => this.#loans.wrap(root));
    const request = JSON.stringify({ source, asTest, roots: wrapped, readings });
    const call = (): string =>
      context
        .newString(request)
        .consume((argument) => context.callFunction(this.#evaluate, context.undefined, argument).unwrap())
        .consume((answer) => context.getString(answer));
    this.uses++;
    const answer = this.#guarded(mayLoop ? () => withDeadline(call) : call);
    if (context.runtime.hasPendingJob()) {
      this.broken = 'otherwise';
      throw new Fault('An expression cannot use promises. Move the work to a task.');
    }
    const { value, error, wantsReadings } = JSON.parse(answer) as Answer;
    if (wantsReadings) throw new ReadingsWanted();
    if (error !== undefined) throw new Fault(`${error.slice(0, 500)}.`);
    return value;
  }

  #guarded<T>(work: () => T): T {
    let failure: Error & { code?: string };
    try {
      const result = work();
      // An expression can catch the error, but the engine is not to be trusted after it.
      if (!this.memory.exhausted) return result;
      failure = new Error('out of memory');
    } catch (thrown) {
      failure = toError(thrown);
    } finally {
      this.#loans = new Loans();
    }
    this.broken = this.memory.exhausted ? 'memory' : 'otherwise';
    const passed = (limit: string): Fault =>
      new Fault(`It passed the limit of ${limit}. Move the work to a task.`, 'ERR_LIMIT');
    if (this.memory.exhausted) throw passed(`${LIMITS.sandboxBytes / MIB} MiB of memory`);
    if (failure.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw passed(formatDuration(LIMITS.expressionMs));
    throw new Fault(`The sandbox gave up: ${messageOf(failure)}. Simplify the expression.`, 'ERR_LIMIT');
  }
}

let watched: { script: Script; globals: { work?: () => unknown } } | undefined;

/**
 * QuickJS looks at its own deadline only between instructions, so a built-in such as
 * `Array(4e9).includes(1)` outruns it. V8's watchdog stops WebAssembly anywhere.
 */
function withDeadline<T>(work: () => T): T {
  const { script, globals } = (watched ??= { script: new Script('work()'), globals: createContext() });
  globals.work = work;
  try {
    return script.runInContext(globals, { timeout: LIMITS.expressionMs }) as T;
  } finally {
    globals.work = undefined;
  }
}
