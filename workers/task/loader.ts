import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { needDescriptors } from '../../supervisor/base/descriptors.js';
import { IN_SANDBOX } from '../../supervisor/base/sandbox.js';
import { manifestsAbove } from '../util/manifests.js';
import { BUNDLING_ADVICE } from '../util/own-files.js';
import { transfer } from '../values/transfer.js';
import { isWrittenAsModule, UNDER_JEST, useCompiler, useTsx } from './compilers.js';
import { findDefinition, type Address, type Body } from './definition.js';
import { findTool } from './tools.js';

type Exports = Record<string, unknown>;

/** Imports a task's module. */
export async function importModule(url: string): Promise<Exports> {
  needDescriptors();
  const file = fileURLToPath(url);
  try {
    const vitest = vitestFor(file);
    if (vitest) return await importInVitest(vitest, file);
    if (IN_SANDBOX) return await importInSandbox(url, file);
    if (!existsSync(file)) return await load(url);
    return await (/\.([cm]?ts|tsx)$/.test(file) ? importTypeScript : importJavaScript)(url, file);
  } catch (cause) {
    if (!codeOf(cause).endsWith('MODULE_NOT_FOUND') || existsSync(file)) throw cause;
    const message = `Cannot find module '${file}'. If the service is bundled, workers need files of their own. ${BUNDLING_ADVICE}`;
    throw Object.assign(new Error(message, { cause }), { code: 'ERR_MODULE_NOT_FOUND' });
  }
}

async function load(url: string): Promise<Exports> {
  return (await import(/* webpackIgnore: true */ url)) as Exports;
}

/** Gives a CommonJS module's exports in the form that `import` would. */
function loadCommonJs(file: string): Exports {
  const exports: unknown = createRequire(file)(file);
  const named = Object(exports) as Exports;
  return { ...named, default: named.__esModule ? named.default : exports };
}

/** By the sandbox's own means, so that the test's compiler and mocks apply. */
function importInSandbox(url: string, file: string): Promise<Exports> {
  return load(url).catch((error: unknown) => {
    if (!codeOf(error).startsWith('ERR_VM_DYNAMIC_IMPORT')) throw error;
    return loadCommonJs(file);
  });
}

/** The path of vitest's manifest, if this thread runs its tests. It mocks nothing for a CommonJS file. */
function vitestFor(file: string): string | undefined {
  const applies = '__vitest_worker__' in globalThis && !file.endsWith('.cjs') && existsSync(file);
  return applies ? findTool('vitest/package.json', file) : undefined;
}

/** vitest leaves installed packages to Node, so an `import` of ours would miss the test's mocks. */
async function importInVitest(manifest: string, file: string): Promise<Exports> {
  const { vi } = await load(new URL('dist/index.js', pathToFileURL(manifest)).href);
  return (vi as { importActual(path: string): Promise<Exports> }).importActual(file);
}

/** Under babel-jest, JavaScript too may be written with `import` and compiled to CommonJS. */
function importJavaScript(url: string, file: string): Exports | Promise<Exports> {
  if (!/\.jsx?$/.test(file)) return load(url);
  const code = codeIn(file);
  const isMixed =
    isWrittenAsModule(code) &&
    (namesFilename(code) || (UNDER_JEST && canBeCommonJs(code) && !isInModulePackage(file)));
  if (isMixed && useCompiler(file)) return loadCommonJs(file);
  return UNDER_JEST ? loadOrCompile(url, file, code) : load(url);
}

function loadOrCompile(url: string, file: string, code: string): Promise<Exports> {
  return load(url).catch((error: unknown) => {
    if (canBeCommonJs(code) && needsCompiler(error) && useCompiler(file)) return loadCommonJs(file);
    throw error;
  });
}

function isInModulePackage(file: string): boolean {
  const manifest = manifestsAbove(file).find(existsSync);
  return manifest !== undefined && (createRequire(file)(manifest) as { type?: string }).type === 'module';
}

/** The file's text, roughly without its comments. */
function codeIn(file: string): string {
  return readFileSync(file, 'utf8').replace(/(^|\s)\/\/.*|^[ \t]*\/\*[^]*?\*\//gm, '');
}

function canBeCommonJs(code: string): boolean {
  return !code.includes('import.meta');
}

/** Whether it uses `__filename`, and does not make its own from `import.meta`. */
function namesFilename(code: string): boolean {
  return code.includes('__filename') && canBeCommonJs(code);
}

async function importTypeScript(url: string, file: string): Promise<Exports> {
  // Next.js sets this. It works, but an edit has no effect, and a standalone build has no sources.
  if (process.env.NEXT_RUNTIME)
    process.emitWarning(
      `Workers load ${file} from its source. Wrap your Next.js config in withOvertree() from "overtree/next".`,
    );
  if (await useTsx(file)) return load(url);
  const code = codeIn(file);
  try {
    // Node's own type stripping would take its `import` for the mark of an ES module, which has no `__filename`.
    if (namesFilename(code) && useCompiler(file)) return loadCommonJs(file);
    return await loadOrCompile(url, file, code);
  } catch (cause) {
    if (!needsCompiler(cause)) throw cause;
    const fix = 'Run "npm install tsx", which workers then use by themselves, or compile it to JavaScript.';
    const [why] = cause.message.split('\n');
    throw new Error(`Node cannot load this TypeScript module (${why}). ${fix}`, { cause });
  }
}

/** Node's own type stripping knows nothing of tsconfig.json, and wants every import spelt as the file is named. */
function needsCompiler(error: unknown): error is Error {
  const { message, url } = Object(error) as { message?: unknown; url?: unknown };
  const code = codeOf(error);
  if (code.endsWith('MODULE_NOT_FOUND'))
    return url !== undefined || /^Cannot find \w+ '([.~#]|@\/)/.test(String(message));
  return (
    /UNKNOWN_FILE_EXTENSION|TYPESCRIPT|TYPE_STRIPPING|DIR_IMPORT/.test(code) ||
    (error instanceof SyntaxError && !error.message.includes('JSON')) ||
    String(message).includes('is not defined in ES module scope')
  );
}

function codeOf(error: unknown): string {
  const { code } = Object(error) as { code?: unknown };
  return typeof code === 'string' ? code : '';
}

/** Finds a task among its module's exports. */
export async function findBody(exports: Exports, address: Address): Promise<Body> {
  const file = fileURLToPath(address.module!);
  // The exports of a CommonJS module arrive under `default`.
  const inner = Object(exports.default) as Record<string, unknown>;
  if (address.export !== undefined) {
    for (const candidate of [exports[address.export], inner[address.export]]) {
      const handler: unknown = await candidate;
      if (typeof handler === 'function') return plainBody(handler as Body['run']);
    }
    const names = Object.keys(exports).join(', ') || 'nothing';
    throw new Error(`${file} exports no function named "${address.export}". It exports: ${names}.`);
  }

  const definitions = [...Object.values(exports), ...Object.values(inner)].map(findDefinition);
  const [found, ...others] = new Set(definitions.filter((task) => task?.address.name === address.name));
  if (others.length > 0)
    throw new Error(`${file} exports more than one task named "${address.name}". Rename one.`);
  if (found?.body) return found.body;
  throw new Error(
    `It is not exported from ${file}. Add "export" to its definition, at the top level of that file. ` +
      `If that is a bundle, workers need files of their own. ${BUNDLING_ADVICE}`,
  );
}

const PISCINA_TRANSFERABLE = Symbol.for('Piscina.transferable');
const PISCINA_VALUE = Symbol.for('Piscina.valueOf');

/** A plain function as a task. It may return `Piscina.move(...)`. */
function plainBody(handler: Body['run']): Body {
  const unwrap = (result: unknown): unknown => {
    if (typeof result !== 'object' || result === null || !(PISCINA_TRANSFERABLE in result)) return result;
    const movable = result as Record<symbol, object>;
    return transfer(movable[PISCINA_VALUE]!, [movable[PISCINA_TRANSFERABLE]].flat() as ArrayBuffer[]);
  };
  return {
    run(input, context) {
      const result = handler(input, context);
      return result instanceof Promise ? result.then(unwrap) : unwrap(result);
    },
  };
}
