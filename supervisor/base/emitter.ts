type Listener<Event> = (event: Event) => unknown;

/** A typed event stream whose listeners cannot harm it or each other. */
export class Emitter<Event extends { type: string }> {
  /** Replaced on change, never mutated, so a listener may unsubscribe while an event is delivered. */
  #entries: readonly { type: string; listener: Listener<Event> }[] = [];

  /**
   * @param sink Sees every event that is emitted, but does not make anyone emit one: see `wants`.
   * @param onListenerError Told when a listener throws or rejects.
   */
  constructor(
    private readonly sink: Listener<Event>,
    private readonly onListenerError: (error: unknown, event: Event) => void,
  ) {}

  on(type: Event['type'] | '*', listener: Listener<Event>): () => void {
    const entry = { type, listener };
    this.#entries = [...this.#entries, entry];
    return () => {
      this.#entries = this.#entries.filter((other) => other !== entry);
    };
  }

  /** Whether anyone listens. The per-task path asks before it builds a routine event. */
  wants(type: Event['type']): boolean {
    for (const entry of this.#entries) if (entry.type === type || entry.type === '*') return true;
    return false;
  }

  emit(event: Event): void {
    this.#call(this.sink, event);
    for (const { type, listener } of this.#entries) {
      if (type === event.type || type === '*') this.#call(listener, event);
    }
  }

  #call(listener: Listener<Event>, event: Event): void {
    try {
      const result = listener(event);
      if (result instanceof Promise) result.catch((error: unknown) => this.onListenerError(error, event));
    } catch (error) {
      this.onListenerError(error, event);
    }
  }
}
