import type { Executor } from '../../../workers/attempt/executor.js';
import { cannotShare } from '../../../workers/task/errors.js';
import { BY_THREAD_COPY, packInput, type Packed } from '../../../workers/values/values.js';
import type { Terms } from '../routing/route.js';
import type { Origin } from './origin.js';

interface Taker {
  readonly name: string;
  readonly origin: Origin<unknown>;
  readonly executor: Pick<Executor, 'crossing'>;
  readonly policy: Pick<Terms, 'retry'>;
}

/** A snapshot of a call's input, unless its executor shares references. Throws if the input cannot go there. */
export function snapshotOf(input: unknown, { name, origin, executor, policy }: Taker): Packed | undefined {
  if (origin.kind === 'worker-child' && origin.child.unpackable) throw origin.child.unpackable;
  const { crossing } = executor;
  if (!crossing) return undefined;
  // A retry needs the input again.
  const way = crossing.move && policy.retry ? BY_THREAD_COPY : crossing;
  const packed = packInput(name, origin.kind === 'method' ? 'arguments' : 'input', input, way);
  if (packed.streams && origin.kind === 'shared') throw cannotShare(name);
  return packed;
}
