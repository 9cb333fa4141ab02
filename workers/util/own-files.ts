import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** What to do about a bundler. */
export const BUNDLING_ADVICE =
  'Use the plugin in "overtree/esbuild", or withOvertree() from "overtree/next". ' +
  'With another bundler, keep overtree and task modules out of the bundle: see docs/frameworks.md in the package.';

/** The path of a file that overtree ships, from its path under `dist`. Every build puts this code two folders below that. */
export function ownFile(name: string): string {
  // Held apart from `new URL`, which bundlers would rewrite. A CommonJS bundle has none.
  const here = import.meta.url as string | undefined;
  const path = here?.startsWith('file:') && fileURLToPath(new URL(`../../${name}`, here));
  if (path && existsSync(path)) return path;
  throw new Error(`overtree cannot find its own files, as happens when it is bundled. ${BUNDLING_ADVICE}`);
}
