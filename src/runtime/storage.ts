/** Values that subpaths keep for as long as one supervisor lives. */
export class Storage {
  readonly #values = new Map<unknown, unknown>();
  readonly #disposers: (() => unknown)[] = [];

  get<T>(key: unknown, create: () => T, dispose?: (value: T) => unknown): T {
    if (this.#values.has(key)) return this.#values.get(key) as T;
    const value = create();
    this.#values.set(key, value);
    if (dispose) this.#disposers.push(() => dispose(value));
    return value;
  }

  /** Disposes of everything at once, so that one that hangs holds up no other. */
  async close(onError: (error: unknown) => void): Promise<void> {
    await Promise.all(
      this.#disposers.splice(0).map((dispose) => Promise.resolve().then(dispose).catch(onError)),
    );
  }
}
