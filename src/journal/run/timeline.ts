/**
 * When one call in a run may learn of the times and signals that it waits for. A child that is woken late finds all of
 * them there at once, and must not run ahead of an earlier wait of its ancestors, which may end it.
 */
export class Timeline {
  /** The dates of the waits that its attempt has been told are over, and has yet to end, by their paths. */
  readonly #overdue = new Map<string, number>();
  /** It is behind by the time between these two dates. */
  readonly #wokenFor: number;
  readonly #wokenAt: number;

  /** @param wokenFor When the wake came that it had left for. A call that had not left is as late as its parent. */
  constructor(
    private readonly parent?: Timeline,
    wokenFor?: number,
  ) {
    const inherits = parent && wokenFor === undefined;
    this.#wokenFor = inherits ? parent.#wokenFor : (wokenFor ?? Infinity);
    this.#wokenAt = inherits ? parent.#wokenAt : Date.now();
  }

  /** How much longer it must be kept from a wake that came at that date. */
  holdMs(cameAt: number): number {
    const wasMissed = cameAt > this.#wokenFor && cameAt <= this.#wokenAt;
    if (!wasMissed || !this.#hasEarlierAbove(cameAt)) return 0;
    return Math.max(0, this.#wokenAt + (cameAt - this.#wokenFor) - Date.now());
  }

  /** The wait at `path` came at that date, and is still to be ended. Without a date, that is no longer so. */
  mark(path: string, cameAt?: number): void {
    if (cameAt === undefined) this.#overdue.delete(path);
    else this.#overdue.set(path, cameAt);
  }

  attemptEnded(): void {
    this.#overdue.clear();
  }

  #hasEarlierAbove(cameAt: number): boolean {
    for (let above = this.parent; above; above = above.parent)
      for (const date of above.#overdue.values()) if (date < cameAt) return true;
    return false;
  }
}
