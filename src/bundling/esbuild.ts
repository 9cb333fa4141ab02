import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { BuildOptions, OutputFile, Plugin, PluginBuild } from 'esbuild';
import { ignore } from '../../supervisor/base/deferred.js';
import { misuse } from '../../supervisor/base/options.js';
import { findReferences, replaceReferences, SCRIPT, searchFor } from './references.js';
import { loaded, OWN_FOLDER, save, WorkerFiles, type WorkerFile } from './worker-files.js';

const NAME = 'overtree';
const FOLDER = 'overtree-tasks';

/** The options that say how to resolve and compile, which hold for the workers' files too. */
const INHERITED =
  /^(alias|charset|conditions|define|drop.*|inject|jsx.*|keepNames|legalComments|loader|mainFields|minify.*|nodePaths|packages|preserveSymlinks|pure|resolveExtensions|sourcesContent|supported|target|treeShaking|tsconfig.*)$/;

/**
 * An esbuild plugin that makes task modules work in a bundle. It keeps overtree itself external, and writes a bundle of
 * each task module, for workers, to `overtree-tasks` in the output folder.
 */
export function overtree(): Plugin {
  return { name: NAME, setup };
}

function setup(build: PluginBuild): void {
  const options = build.initialOptions;
  const { absWorkingDir = process.cwd(), outdir, outfile } = options;
  const output = outdir ?? (outfile && dirname(outfile));
  if (!output)
    throw misuse('The overtree plugin needs "outdir" or "outfile", to put the files of workers beside.');
  const folder = resolve(absWorkingDir, output, FOLDER);
  const external = [...(options.external ?? []), 'overtree', 'overtree/*'];
  // The classes in a task's `errors` are known by their names, which esbuild changes to shorten them or to avoid a clash.
  options.keepNames ??= true;
  const forWorkers = { ...optionsForWorkers(options), absWorkingDir, outdir: folder, external };

  if (options.bundle) options.external = external;
  if (options.format === 'esm') options.supported = { ...options.supported, 'import-meta': true };
  options.define = {
    ...options.define,
    [OWN_FOLDER]: options.format === 'esm' ? 'import.meta.dirname' : '__dirname',
  };

  let workerFiles: WorkerFiles;
  const made = new Map<string, WorkerFile>();
  build.onStart(() => {
    workerFiles = new WorkerFiles(build.esbuild, forWorkers);
    made.clear();
  });

  build.onLoad({ filter: SCRIPT, namespace: 'file' }, async ({ path }) => {
    const source = await readFile(path, 'utf8');
    const modules = findReferences(source, path);
    if (modules.length === 0) return undefined;
    const files = await workerFiles.of(modules);
    for (const [module, file] of files) made.set(module, file);
    const contents = replaceReferences(source, path, (module) =>
      searchFor(`${FOLDER}/${files.get(module)!.name}`, [OWN_FOLDER]),
    );
    const watchFiles = [...files.values()].flatMap(({ inputs }) => inputs);
    return { ...loaded(path, contents, options.loader), watchFiles };
  });

  build.onEnd(async ({ errors, outputFiles }) => {
    if (errors.length > 0) return;
    if (options.write === false)
      outputFiles?.push(...[...made.values()].flatMap((file) => inMemory(folder, file)));
    else await Promise.all([...made.values()].map((file) => save(folder, file)));
  });
}

function optionsForWorkers(options: BuildOptions): BuildOptions {
  const inherited = Object.entries(options).filter(([key]) => INHERITED.test(key));
  // Other plugins take part in resolving and loading. What they do when a build starts or ends is done once.
  const plugins = (options.plugins ?? [])
    .filter(({ name }) => name !== NAME)
    .map<Plugin>((plugin) => ({
      name: plugin.name,
      setup: (build) => plugin.setup({ ...build, onStart: ignore, onEnd: ignore, onDispose: ignore }),
    }));
  return { ...Object.fromEntries(inherited), plugins, sourcemap: options.sourcemap && 'inline' };
}

function inMemory(folder: string, { name, text, assets }: WorkerFile): OutputFile[] {
  return [{ path: join(folder, name), text, contents: Buffer.from(text), hash: name }, ...assets];
}
