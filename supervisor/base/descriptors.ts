import { closeSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';

/** Enough to start a worker, or to read the modules that one import asks for at once. */
const NEEDED = 12;

/**
 * Throws if file descriptors are short. Ask before loading code: Node would report the module as missing, and
 * remember that for as long as the thread lives.
 */
export function needDescriptors(): void {
  const taken: number[] = [];
  try {
    while (taken.length < NEEDED) taken.push(openSync(process.execPath, 'r'));
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    if (code !== 'EMFILE' && code !== 'ENFILE') return;
    const message = `The process is out of file descriptors (${code}). Look for a leak, or raise "ulimit -n".`;
    throw Object.assign(new Error(message, { cause }), { code });
  } finally {
    for (const descriptor of taken) closeSync(descriptor);
  }
}

/** A dependency that is loaded when it is first asked for. A try that finds descriptors short leaves no trace. */
export function lazily<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => {
    if (library) return library;
    needDescriptors();
    return (library = createRequire(import.meta.url)(name) as Library);
  };
}
