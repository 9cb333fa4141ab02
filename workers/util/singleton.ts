/**
 * State that must be one per thread, even when a bundler or a test runner has loaded overtree twice: a
 * worker's own copy and the copy that a task module imports have to agree on it.
 */
export function singleton<T>(name: string, create: () => T): T {
  const holder = globalThis as Record<symbol, T | undefined>;
  return (holder[Symbol.for(`overtree.${name}`)] ??= create());
}
