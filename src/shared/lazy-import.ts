import { hasDescriptors, isShortage } from '../../supervisor/base/descriptors.js';
import { keepGlobalDispatcher } from './dispatch/global.js';

/** For a package that stands on zod, whose many files Node 20 opens all at once. */
export const DESCRIPTORS_FOR_ZOD = 96;

/**
 * Gives a function that imports on first use. Node remembers a failed import for good, and may report one that ran
 * out of descriptors as a missing package. So the import is not begun unless so many `descriptors` are free.
 */
export function lazyImport<Module extends object>(
  load: () => Promise<Module>,
  descriptors = 32,
): () => Promise<Module> {
  let loaded: Module | undefined;
  // Shared, as a second check would take the descriptors that the first import is using.
  let loading: Promise<Module> | undefined;
  let ranOut = false;

  async function attempt(): Promise<Module> {
    if (!hasDescriptors(descriptors))
      throw shortage(`loading a package takes ${descriptors} free file descriptors. Try again later`);
    keepGlobalDispatcher();
    try {
      return (loaded = await load());
    } catch (cause) {
      ranOut ||= isShortage(cause) || !hasDescriptors(descriptors);
      if (!ranOut) throw cause;
      throw shortage('file descriptors ran out while a package was loading. Restart the process', { cause });
    }
  }

  return async () => loaded ?? (loading ??= attempt().finally(() => (loading = undefined)));
}

function shortage(what: string, options?: ErrorOptions): Error {
  const message = `Too many files are open (EMFILE): ${what}, or raise "ulimit -n".`;
  return Object.assign(new Error(message, options), { code: 'EMFILE' });
}
