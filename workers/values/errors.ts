/** Why a value cannot cross, worded in one place. */
import { isError, messageOf, SupervisorError, toError } from '../../supervisor/base/errors.js';

const LONGEST_PATH = 24;

/** What the trouble is, and where in the value. */
export class Uncloneable extends Error {
  /** The way to it, innermost first. */
  readonly steps: string[] = [];
  override readonly name = 'Uncloneable';
  /** Set if the trouble is its size: the heap that it would need, and the most that it may. */
  heap: { readonly needed: number; readonly most: number } | undefined;

  /** By name, as a worker's entry point and the task modules that it loads each have a copy of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return isError(value) && value.name === 'Uncloneable';
  }
}

export function tooLong(): Uncloneable {
  return new Uncloneable('larger than 2 GiB');
}

export function detached(): Uncloneable {
  return new Uncloneable('memory that has been transferred already');
}

export function tooHeavy(needed: number, most: number): Uncloneable {
  return Object.assign(new Uncloneable('too large'), { heap: { needed, most } });
}

/** Adds a step to the path of what cannot cross, on the way out of the value. */
export function locate(thrown: unknown, step: string): unknown {
  if (thrown instanceof Uncloneable) thrown.steps.push(step);
  return thrown;
}

export function describeKey(key: string): string {
  if (/^\d+$/.test(key)) return `[${key}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

export const describeIndex = (index: number): string => `[${index}]`;
export const describeElement = (index: number): string => `.values()[${index}]`;

export function describeEntry(index: number, entries: unknown[]): string {
  const key = entries[index - 1];
  if (index % 2 === 1 && typeof key === 'string') return `.get(${JSON.stringify(key)})`;
  return `.${index % 2 === 0 ? 'keys' : 'values'}()[${index >> 1}]`;
}

export function megabytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toPrecision(4))} MB`;
}

const STREAM = /^an instance of (AsyncGenerator|Generator|Stream|ReadableStream)\b/;

function streamAdvice(root: string, { message, steps }: Uncloneable): string {
  if (!STREAM.test(message)) return '';
  if (root === 'input' || root === 'arguments') return ' To send its items, wrap it in streamed().';
  return root === 'result' && steps.length === 0 ? ' To read its items, call the task with stream().' : '';
}

function pathTo(root: string, thrown: unknown, wrapper = ''): string {
  if (!(thrown instanceof Uncloneable)) return root;
  return root + thrown.steps.toReversed().slice(0, LONGEST_PATH).join('').slice(wrapper.length);
}

/** Words what `pack` threw for a value that is meant for a journal. */
export function cannotStore(task: string, root: string, thrown: unknown): SupervisorError {
  const known = thrown instanceof Uncloneable;
  const path = pathTo(root, thrown);
  // What follows its first words is advice for other ways of crossing.
  const why = known ? `${path} is ${thrown.message.split(/, which |\. /, 1)[0]}` : messageOf(toError(thrown));
  const message = `The ${root} of "${task}" cannot be stored: ${why}. A journal keeps only plain data.`;
  return new SupervisorError('ERR_NOT_CLONEABLE', message, { task, path, ...(!known && { cause: thrown }) });
}

/**
 * Words what `pack` or `unpack` threw. `root` is what the value was to the task: `'input'`, `'result'` and so on.
 * `wrapper` is the path to it within what was packed.
 */
export function cannotCross(task: string, root: string, thrown: unknown, wrapper = ''): SupervisorError {
  const known = thrown instanceof Uncloneable;
  if (known && thrown.heap) {
    const message =
      `The ${root} of "${task}" would take about ${megabytes(thrown.heap.needed)} of the host's heap, and its pool's ` +
      `"maxResultMb" allows ${megabytes(thrown.heap.most)}. Send less, send it as a Buffer, or raise the limit.`;
    return new SupervisorError('ERR_LIMIT', message, { task, limit: 'maxResultMb' });
  }
  const path = pathTo(root, thrown, wrapper);
  const why = known ? `${path} is ${thrown.message}` : messageOf(toError(thrown));
  const advice = known ? streamAdvice(root, thrown) : '';
  const message = `The ${root} of "${task}" cannot be cloned: ${why}. Only plain data can enter or leave a worker.${advice}`;
  return new SupervisorError('ERR_NOT_CLONEABLE', message, { task, path, ...(!known && { cause: thrown }) });
}
