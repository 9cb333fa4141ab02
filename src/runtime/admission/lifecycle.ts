const PHASES = ['running', 'closing', 'draining', 'refusing', 'stopped'] as const;

/** While `'closing'`, the intake children are finishing their requests, and calls are still admitted. */
export type Phase = (typeof PHASES)[number];

/** How far a supervisor has come in stopping. It never goes back. */
export class Lifecycle {
  #step = 0;
  #failure: Error | undefined;

  /** The phase, as health tells it. */
  get state(): 'running' | 'stopping' | 'stopped' {
    const phase = PHASES[this.#step]!;
    return phase === 'running' || phase === 'stopped' ? phase : 'stopping';
  }

  /** Why it is stopping, if it was not asked to. */
  get failure(): Error | undefined {
    return this.#failure;
  }

  isPast(phase: Phase): boolean {
    return this.#step > 0 && this.#step > PHASES.indexOf(phase);
  }

  advance(phase: Phase): void {
    this.#step = Math.max(this.#step, PHASES.indexOf(phase));
  }

  fail(error: Error | undefined): void {
    this.#failure = error;
  }
}
