/**
 * How late one call in a run is. A child that is woken late finds several of its times and signals there at once, and
 * should not run ahead of an earlier wait of its ancestors, which may end it.
 */
export class Timeline {
  /** The dates of the waits that its attempt has been told are over, and has yet to end, by their paths. */
  readonly #overdue = new Map<string, number>();
  /** It has missed what came between these two dates. */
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

  /** Whether a wake that came at that date is one that it has missed, and an ancestor has a wait to end first. */
  isAhead(cameAt: number): boolean {
    if (cameAt <= this.#wokenFor || cameAt > this.#wokenAt) return false;
    for (let above = this.parent; above; above = above.parent)
      for (const date of above.#overdue.values()) if (date < cameAt) return true;
    return false;
  }

  /** The wait at `path` came at that date, and is still to be ended. Without a date, that is no longer so. */
  mark(path: string, cameAt?: number): void {
    if (cameAt === undefined) this.#overdue.delete(path);
    else this.#overdue.set(path, cameAt);
  }

  attemptEnded(): void {
    this.#overdue.clear();
  }
}
