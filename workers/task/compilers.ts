/** Ways to load what needs compiling where the host's way does not reach: threads inherit no hooks, and test runners have none. */
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import type * as TypeScript from 'typescript';
import { ignore } from '../../supervisor/base/deferred.js';
import { singleton } from '../util/singleton.js';
import { thisThread } from '../util/this-thread.js';
import { findTool, loadTool } from './tools.js';

const tsx = singleton('typescript', (): { registered?: Promise<void> } => ({}));

/** Has `import` and `require` go through the user's tsx, or else the host's (`npx tsx`). False if there is neither. */
export async function useTsx(from: string): Promise<boolean> {
  const preloaded = process.execArgv.filter((flag) => /^file:.*\/tsx\/dist\//.test(flag));
  const bases = [from, ...preloaded.map((url) => fileURLToPath(url))];
  const manifest = bases.map((base) => findTool('tsx/package.json', base)).find(Boolean);
  if (!manifest) return false;
  const inUse = isMainThread && process.execArgv.some((flag) => /(^|[=/\\])tsx($|[/\\])/.test(flag));
  if (!inUse) await (tsx.registered ??= registerTsx(manifest));
  return true;
}

async function registerTsx(manifest: string): Promise<void> {
  const api = new URL('dist/esm/api/index.mjs', pathToFileURL(manifest)).href;
  ((await import(/* webpackIgnore: true */ api)) as { register(): void }).register();
  (createRequire(manifest)('tsx/cjs/api') as { register(): void }).register();
}

type Compile = (source: string, file: string) => string;

const LANGUAGES = {
  typeScript: {
    endings: ['.ts', '.tsx', '.cts'],
    find: (from: string) => configuredForJest(from) ?? typescriptOf(from) ?? swcOf(from) ?? babelOf(from),
  },
  // Only a config for Babel says how JavaScript is to be compiled. Without one, it is enough to convert `import`.
  javaScript: {
    endings: ['.js', '.jsx'],
    find: (from: string) => babelOf(from) ?? forModules(swcOf(from) ?? typescriptOf(from)),
  },
};

type Language = keyof typeof LANGUAGES;

/** The languages that `require` compiles by now. */
const hooked = singleton('compilers', () => new Set<Language>());

/** Jest sets this, and workers inherit it. */
export const UNDER_JEST = process.env.JEST_WORKER_ID !== undefined;

/**
 * Has `require` compile the project's files in the language of `from` to CommonJS, with the compiler that ts-node or a
 * transformer for Jest has brought. Jest compiles both languages. False if there is no compiler for `from`.
 */
export function useCompiler(from: string): boolean {
  const isJavaScript = /\.jsx?$/.test(from);
  if (UNDER_JEST) hook(isJavaScript ? 'typeScript' : 'javaScript', from);
  return hook(isJavaScript ? 'javaScript' : 'typeScript', from);
}

function hook(language: Language, from: string): boolean {
  const { extensions } = createRequire(from);
  // Stacks would otherwise have the lines of code that is in no file.
  if (thisThread.isWorker) process.setSourceMapsEnabled(true);
  // A preload's hook for TypeScript is left as it is.
  if (hooked.has(language) || (language === 'typeScript' && extensions['.ts'])) return true;
  const { endings, find } = LANGUAGES[language];
  const compile = find(from);
  if (!compile) return false;
  const plain = extensions['.js'];
  for (const ending of endings) {
    extensions[ending] = (module, file): unknown => {
      // The hook for '.js' also gets the files whose extension has none.
      if (language === 'javaScript' && (!file.endsWith(ending) || file.includes('node_modules')))
        return plain(module, file);
      const code = compile(readFileSync(file, 'utf8'), file);
      return (module as unknown as { _compile: Compile })._compile(code, file);
    };
  }
  hooked.add(language);
  return true;
}

export function isWrittenAsModule(source: string): boolean {
  return /^(import|export) /m.test(source);
}

function forModules(compile: Compile | undefined): Compile | undefined {
  return compile && ((source, file) => (isWrittenAsModule(source) ? compile(source, file) : source));
}

/** Most projects have `typescript`, whatever compiles their tests, and compilers differ on such things as class fields. */
function configuredForJest(from: string): Compile | undefined {
  if (!UNDER_JEST || findTool('ts-jest', from)) return undefined;
  return (existsSync('.swcrc') ? swcOf(from) : undefined) ?? babelOf(from);
}

function typescriptOf(from: string): Compile | undefined {
  const ts = loadTool<typeof TypeScript>('typescript', from);
  // TypeScript 7 is a native program.
  if (!ts || !('transpileModule' in ts)) return undefined;
  const compilerOptions = {
    esModuleInterop: true,
    // A later one would reset declared fields to undefined, which ts-jest's default does not.
    target: ts.ScriptTarget.ES2021,
    ...projectOf(ts, from)?.options,
    module: ts.ModuleKind.CommonJS,
    verbatimModuleSyntax: false,
    sourceMap: false,
    inlineSourceMap: true,
  };
  return (source, fileName) => ts.transpileModule(source, { fileName, compilerOptions }).outputText;
}

/** The nearest tsconfig.json, or the first of its `references` that has `file`. */
function projectOf(ts: typeof TypeScript, file: string): TypeScript.ParsedCommandLine | undefined {
  const read = (config: string, more?: Partial<TypeScript.System>) =>
    ts.getParsedCommandLineOfConfigFile(config, undefined, {
      ...ts.sys,
      ...more,
      onUnRecoverableConfigFileDiagnostic: ignore,
    });
  const config = ts.findConfigFile(dirname(file), (path) => ts.sys.fileExists(path));
  const nearest = config === undefined ? undefined : read(config, { readDirectory: () => [] });
  for (const reference of nearest?.projectReferences ?? []) {
    const project = read(ts.resolveProjectReferencePath(reference));
    if (project?.fileNames.some((name) => resolve(name) === file)) return project;
  }
  return nearest;
}

/** Jest's own transformer, which reads .swcrc and has defaults of its own. */
function swcOf(from: string): Compile | undefined {
  const swc = loadTool<{
    createTransformer(): { process(source: string, file: string, options: object): { code: string } };
  }>('@swc/jest', from)?.createTransformer();
  return swc && ((source, file) => swc.process(source, file, {}).code);
}

/** Jest brings Babel to every project, so it counts only if the project has a config for it. */
function babelOf(from: string): Compile | undefined {
  const babel = loadTool<{
    loadPartialConfigSync(options: object): { hasFilesystemConfig(): boolean } | null;
    transformSync(source: string, options: object): { code: string } | null;
  }>('@babel/core', from);
  const options = { caller: { name: 'overtree', supportsStaticESM: false }, sourceMaps: 'inline' };
  if (!babel?.loadPartialConfigSync({ ...options, filename: from })?.hasFilesystemConfig()) return undefined;
  return (source, filename) => babel.transformSync(source, { ...options, filename })?.code ?? source;
}
