import { dirname, relative, sep } from 'node:path';
import type { Plugin } from 'esbuild';

const RESOLVING = Symbol('resolving');

/**
 * Keeps `packages` out of a bundle. One that the bundle could not find by name, as under pnpm, where a package sees
 * only its own dependencies, is imported by its path from the bundle.
 */
export function externals(packages: readonly string[]): Plugin {
  return {
    name: 'overtree externals',
    setup(build) {
      const folder = build.initialOptions.outdir!;
      build.onResolve({ filter: /^[@\w]/ }, async ({ path, kind, resolveDir, pluginData }) => {
        const name = packages.find((each) => `${path}/`.startsWith(`${each}/`));
        if (!name || pluginData === RESOLVING) return undefined;
        const { path: file } = await build.resolve(path, { kind, resolveDir, pluginData: RESOLVING });
        if (!file || process.versions.pnp || isAbove(folder, file, name)) return { path, external: true };
        const steps = relative(folder, file).replaceAll(sep, '/');
        // An import's path is a URL.
        return {
          path: kind.startsWith('require') ? steps : steps.replace(/[%#?]/g, encodeURIComponent),
          external: true,
        };
      });
    },
  };
}

/** Whether `file` belongs to package `name` in a node_modules that is searched from `folder`. */
function isAbove(folder: string, file: string, name: string): boolean {
  if (relative(folder, file).replaceAll(sep, '/').startsWith(`node_modules/${name}/`)) return true;
  return folder !== dirname(folder) && isAbove(dirname(folder), file, name);
}
