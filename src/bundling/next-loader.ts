/** A loader, for webpack and Turbopack alike, that gives task modules their files for workers. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import type { Plugin } from 'esbuild';
import { lazyPeer } from '../shared/peer.js';
import { externals } from './externals.js';
import { findReferences, replaceReferences, searchFor } from './references.js';
import { save, WorkerFiles } from './worker-files.js';

export interface LoaderOptions {
  /** Where the files go, from the project's folder. */
  readonly folder: string;
  /** The packages that the application has asked Next.js not to bundle. */
  readonly external: readonly string[];
  /** The config's `env`, which Next.js writes into the code. */
  readonly env: Readonly<Record<string, string | undefined>>;
}

interface LoaderContext {
  readonly resourcePath: string;
  readonly rootContext: string;
  getOptions(): LoaderOptions;
  addDependency(file: string): void;
  cacheable?(flag: boolean): void;
}

const importEsbuild = lazyPeer('overtree/next', ['esbuild'], () => import('esbuild'));

/** Next.js answers for this package itself, and a worker is a server. */
const serverOnly: Plugin = {
  name: 'server-only',
  setup(build) {
    build.onResolve({ filter: /^server-only$/ }, ({ path }) => ({ path, namespace: path }));
    build.onLoad({ filter: /./, namespace: 'server-only' }, () => ({ contents: '' }));
  },
};

export default async function loader(this: LoaderContext, source: string): Promise<string> {
  const { resourcePath, rootContext: root } = this;
  const modules = findReferences(source, resourcePath);
  if (modules.length === 0) return source;

  const { folder, external, env } = this.getOptions();
  const esbuild = await importEsbuild();
  const files = await new WorkerFiles(esbuild, {
    absWorkingDir: root,
    outdir: resolve(root, folder),
    target: 'node20',
    // Without "module", which Node does not know.
    conditions: [],
    define: Object.fromEntries(
      Object.entries(env).map(([name, value]) => [
        `process.env[${JSON.stringify(name)}]`,
        JSON.stringify(value) ?? 'undefined',
      ]),
    ),
    plugins: [serverOnly, externals(['overtree', ...external, ...neverBundled(root)])],
  }).of(modules);

  // A build begins by emptying the folder, so an answer from an earlier one is no good.
  this.cacheable?.(false);
  for (const file of files.values()) {
    await save(resolve(root, folder), file);
    for (const input of file.inputs) if (existsSync(input)) this.addDependency(input);
  }
  // A standalone server moves to its own folder. `next start` may be run from anywhere.
  const starts = ['process.cwd()', JSON.stringify(root)];
  return replaceReferences(source, resourcePath, (module) =>
    searchFor(`${folder}/${files.get(module)!.name}`, starts),
  );
}

/** Next.js has a list of packages that break in a bundle, such as sharp. */
function neverBundled(root: string): string[] {
  const lib = join(
    dirname(createRequire(join(root, 'package.json')).resolve('next/package.json')),
    'dist/lib',
  );
  const lists = readdirSync(lib).filter((name) => /^server-external-packages\.jsonc?$/.test(name));
  return lists.flatMap((name) => readFileSync(join(lib, name), 'utf8').match(/(?<=^\s*")[^"]+/gm) ?? []);
}
