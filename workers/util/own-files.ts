/** What overtree finds by name as it runs, and a bundler therefore loses. */
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { needDescriptors } from '../../supervisor/base/descriptors.js';

/** What to do about a bundler. */
export const BUNDLING_ADVICE =
  'Use the plugin in "overtree/esbuild", or withOvertree() from "overtree/next". ' +
  'With another bundler, keep overtree and task modules out of the bundle. ' +
  'See docs/frameworks.md in the package, which also lists the ways of naming a module that the plugins find.';

/** The URL of a path under the package's `dist`. Every build puts this code two folders below that. */
export function ownUrl(name: string): URL | undefined {
  // Held apart from `new URL`, which bundlers would rewrite. A CommonJS bundle has none.
  const here = import.meta.url as string | undefined;
  return here?.startsWith('file:') ? new URL(`../../${name}`, here) : undefined;
}

/** The path of a file that overtree ships, from its path under `dist`. */
export function ownFile(name: string): string {
  const url = ownUrl(name);
  const path = url && fileURLToPath(url);
  if (path && existsSync(path)) return path;
  throw new Error(`overtree cannot find its own files, as happens when it is bundled. ${BUNDLING_ADVICE}`);
}

/**
 * A dependency that is loaded when it is first asked for. A try that finds descriptors short leaves no trace. It must be
 * CommonJS: Node may abort the process if a thread is terminated while it requires an ES module.
 */
export function lazily<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => {
    if (library) return library;
    needDescriptors();
    try {
      return (library = createRequire(import.meta.url)(name) as Library);
    } catch (cause) {
      if ((cause as { code?: string }).code !== 'MODULE_NOT_FOUND') throw cause;
      const message = `overtree cannot load ${name}, as happens when it is bundled. ${BUNDLING_ADVICE}`;
      throw new Error(message, { cause });
    }
  };
}
