/** Bundles each task module, with all that it imports, into one file for workers to load. */
import { createHash } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, extname, join, relative, resolve } from 'node:path';
import type { BuildOptions, BuildResult, Loader, OnLoadResult, OutputFile, Plugin } from 'esbuild';
import { findReferences, replaceReferences, SCRIPT } from './references.js';

/** Stands for the folder of the running file. A literal `import.meta` would make a CommonJS module an ES module. */
export const OWN_FOLDER = '__overtree_folder__';

export interface Builder {
  build(options: BuildOptions): Promise<BuildResult>;
}

/** A module's bundle, in which the files of task modules, itself among them, still have provisional names. */
interface Draft {
  readonly text: string;
  readonly refersTo: ReadonlySet<string>;
  readonly assets: readonly OutputFile[];
  readonly inputs: readonly string[];
}

export interface WorkerFile {
  /** It changes with the code. So a worker that has loaded the old code loads the new as another module. */
  readonly name: string;
  readonly text: string;
  /** What the `file` and `copy` loaders put beside it. */
  readonly assets: readonly OutputFile[];
  /** The source files that it was made from. */
  readonly inputs: readonly string[];
}

/** The worker files of one build. */
export class WorkerFiles {
  readonly #drafts = new Map<string, Promise<Draft>>();

  /** @param options How to resolve and compile. `absWorkingDir` is the project's folder. */
  constructor(
    private readonly esbuild: Builder,
    private readonly options: BuildOptions & { absWorkingDir: string },
  ) {}

  /** The files of `modules`, and of the task modules that those refer to, by module. */
  async of(modules: readonly string[]): Promise<Map<string, WorkerFile>> {
    const drafts = await this.#reach(modules);
    const names = new Map<string, string>();
    for (const module of drafts.keys()) {
      const texts = [...(await this.#reach([module])).values()].map(({ text }) => text);
      names.set(module, nameOf(module, texts.join()));
    }
    const finish = (text: string, module: string): string =>
      text.replaceAll(this.#provisionalName(module), () => names.get(module)!);
    return new Map(
      [...drafts].map(([module, { text, refersTo, assets, inputs }]) => [
        module,
        { name: names.get(module)!, text: [...refersTo].reduce(finish, text), assets, inputs },
      ]),
    );
  }

  async #reach(modules: readonly string[]): Promise<Map<string, Draft>> {
    const reached = new Map<string, Draft>();
    const waiting = new Set(modules);
    for (const module of waiting) {
      if (!this.#drafts.has(module)) this.#drafts.set(module, this.#draft(module));
      const draft = await this.#drafts.get(module)!;
      reached.set(module, draft);
      for (const other of [...draft.refersTo].sort()) waiting.add(other);
    }
    return reached;
  }

  async #draft(module: string): Promise<Draft> {
    const { absWorkingDir, define, supported, plugins = [], loader } = this.options;
    const refersTo = new Set<string>();
    const references: Plugin = {
      name: 'overtree references',
      setup: (build) =>
        build.onLoad({ filter: SCRIPT, namespace: 'file' }, async ({ path }) => {
          const source = await readFile(path, 'utf8');
          if (findReferences(source, path).length === 0) return undefined;
          const contents = replaceReferences(source, path, (other) => {
            refersTo.add(other);
            return `(${OWN_FOLDER} + "/${this.#provisionalName(other)}")`;
          });
          return loaded(path, contents, loader);
        }),
    };
    const { outputFiles, metafile } = await this.esbuild.build({
      ...this.options,
      entryPoints: [module],
      bundle: true,
      platform: 'node',
      format: 'esm',
      write: false,
      metafile: true,
      logLevel: 'silent',
      // Whatever the target, a worker is a Node that has these.
      supported: { ...supported, 'import-meta': true, 'dynamic-import': true, 'top-level-await': true },
      plugins: [references, ...plugins],
      // What CommonJS packages expect to find.
      banner: {
        js: `const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);`,
      },
      define: {
        ...define,
        [OWN_FOLDER]: 'import.meta.dirname',
        __dirname: 'import.meta.dirname',
        __filename: 'import.meta.filename',
      },
    });
    const inputs = Object.keys(metafile!.inputs).map((input) => resolve(absWorkingDir, input));
    const [entry] = Object.entries(metafile!.outputs).find(([, { entryPoint }]) => entryPoint)!;
    const code = outputFiles!.find(({ path }) => path === resolve(absWorkingDir, entry))!;
    return { text: code.text, refersTo, assets: outputFiles!.filter((file) => file !== code), inputs };
  }

  /** As long as the final name, so that source maps stay true. */
  #provisionalName(module: string): string {
    return nameOf(module, relative(this.options.absWorkingDir, module));
  }
}

/** `importTask` takes a task's default name from what comes before ".bundled". */
function nameOf(module: string, contents: string): string {
  const hash = createHash('sha256').update(contents).digest('hex').slice(0, 12);
  return `${basename(module, extname(module)).replace(/[^\w.-]/g, '_')}.bundled-${hash}.mjs`;
}

/** What an esbuild plugin answers, to have `contents` taken for the file at `path`. */
export function loaded(path: string, contents: string, loaders: BuildOptions['loader']): OnLoadResult {
  const extension = extname(path);
  return { contents, loader: loaders?.[extension] ?? (extension.replace(/^\.[cm]?/, '') as Loader) };
}

export async function save(folder: string, { name, text, assets }: WorkerFile): Promise<void> {
  for (const { path, contents } of assets) await writeWhole(path, contents);
  await writeWhole(join(folder, name), text);
}

/** Several compilers may write the same file while a worker reads it, so it appears all at once. */
async function writeWhole(path: string, contents: string | Uint8Array): Promise<void> {
  const partial = `${path}.${crypto.randomUUID()}`;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(partial, contents);
  await rename(partial, path);
}
