/** Finds an installed package without loading it. Only Node's resolver is asked, which pnpm and Yarn's PnP both serve. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { manifestsAbove } from '../extension.js';

export interface Installed {
  readonly version: string;
  /** The path of its package.json. */
  readonly manifest: string;
}

/**
 * The package that the file `from` would get, by default overtree's own. Undefined if there is none, if it cannot be
 * read, or if it is another package under this name, whose versions mean something else.
 */
export function findInstalled(name: string, from?: string): Installed | undefined {
  const require = from === undefined ? createRequire(import.meta.url) : createRequire(from);
  const resolve = (specifier: string): string[] => {
    try {
      return [require.resolve(specifier)];
    } catch {
      return [];
    }
  };
  const manifests = [
    ...resolve(`${name}/package.json`),
    // Not every package exports its package.json,
    ...resolve(name).flatMap(manifestsAbove),
    // and one that is only for `import` exports nothing that `require` can resolve.
    ...(require.resolve.paths(name) ?? []).map((folder) => join(folder, name, 'package.json')),
  ];
  for (const manifest of manifests) {
    const { name: found, version } = read(manifest);
    if (found === name && typeof version === 'string') return { version, manifest };
    // What lies further off is not what would be loaded.
    if (found !== undefined && version !== undefined) return undefined;
  }
  return undefined;
}

function read(manifest: string): { name?: unknown; version?: unknown } {
  try {
    return Object(JSON.parse(readFileSync(manifest, 'utf8'))) as object;
  } catch {
    return {};
  }
}
