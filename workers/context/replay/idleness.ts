import { nextTurn } from '../../../supervisor/base/timers.js';
import type { Wake } from './protocol.js';

/** Code that gives way to the event loop between two children, as `map` and workflows do, is back within so many turns. */
const QUIET_TURNS = 3;

/** Resolves once what `read` gives has stayed the same for a few turns of the event loop. */
export async function lull(read: () => unknown): Promise<void> {
  for (let turns = 0, last = read(); turns < QUIET_TURNS; turns++) {
    await nextTurn();
    if (last !== read()) [turns, last] = [-1, read()];
  }
}

/** A step whose function is running. */
export interface Step {
  readonly path: string;
  readonly within: Step | undefined;
}

/** A sleep, a wait for a signal, or a child that has left to wait. */
export interface Rest {
  readonly wake: Wake;
  readonly within: Step | undefined;
  /** Whether the body has awaited it. One that it has only started says nothing of what the body is doing. */
  readonly heeded: boolean;
  /** Set if its wake has come, but an ancestor should end a wait first. */
  readonly held?: boolean;
}

/** Tells when an attempt only waits: nothing is at work for it, and each of its steps has a wait inside it. */
export class Idleness {
  readonly #steps = new Set<Step>();
  readonly #rests = new Set<Rest>();
  #working = 0;
  #changes = 0;
  #looking = false;

  /** @param onIdle Also gets the date at which the attempt would go on if it stayed. */
  constructor(private readonly onIdle: (wake: Wake, nextAt: number) => void) {}

  /** Something is at work for the attempt, until the returned function is called. */
  work(): () => void {
    this.#working++;
    return () => (this.#working--, this.review());
  }

  step(step: Step): () => void {
    this.#steps.add(step);
    return () => (this.#steps.delete(step), this.review());
  }

  rest(rest: Rest): () => void {
    this.#rests.add(rest);
    this.review();
    return () => (this.#rests.delete(rest), this.review());
  }

  /** Something has changed. */
  review(): void {
    this.#changes++;
    if (this.#looking || this.#working > 0 || this.#rests.size === 0) return;
    this.#looking = true;
    void lull(() => this.#changes).then(() => {
      this.#looking = false;
      if (this.#working === 0) this.#judge();
    });
  }

  #judge(): void {
    const rests = [...this.#rests];
    const awaited = rests.filter(({ heeded }) => heeded);
    const busy = new Set(this.#steps);
    for (const rest of awaited) for (let step = rest.within; step; step = step.within) busy.delete(step);
    if (awaited.length === 0 || busy.size > 0) return;
    // One that is not awaited is no reason to leave, but it is one to come back.
    const signals = [...new Set(rests.flatMap(({ wake }) => wake.signals))];
    this.onIdle({ at: soonestOf(rests), signals }, soonestOf(rests.filter(({ held }) => !held)));
  }
}

function soonestOf(rests: readonly Rest[]): number {
  return rests.reduce((soonest, { wake }) => Math.min(soonest, wake.at), Infinity);
}
