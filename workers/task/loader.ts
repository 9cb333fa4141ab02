import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { needDescriptors } from '../../supervisor/base/descriptors.js';
import { singleton } from '../util/singleton.js';
import { findDefinition, type Address, type Body } from './definition.js';
import { transfer } from '../values/transfer.js';

const typescript = singleton('typescript', (): { registered?: Promise<void> } => ({}));

/** Imports a task's module. */
export async function importModule(url: string): Promise<Record<string, unknown>> {
  needDescriptors();
  const isTypeScript = /\.([cm]?ts|tsx)$/.test(new URL(url).pathname);
  const tsx = isTypeScript ? findTsx(url) : undefined;
  // Threads do not inherit the host's loader hooks, and vitest has none to inherit.
  if (tsx && !(isMainThread && hasTsxFlag())) await (typescript.registered ??= registerTsx(tsx));
  try {
    return (await import(url)) as Record<string, unknown>;
  } catch (error) {
    if (!isTypeScript || tsx || !needsCompiler(error)) throw error;
    const fix = 'Run "npm install tsx", which workers then use by themselves, or compile it to JavaScript.';
    throw new Error(`Node cannot load this TypeScript module (${error.message}). ${fix}`, { cause: error });
  }
}

function hasTsxFlag(): boolean {
  return process.execArgv.some((flag) => /(^|[=/\\])tsx($|[/\\])/.test(flag));
}

/** The user's tsx, or else the one that the host was started with (`npx tsx`). */
function findTsx(from: string): string | undefined {
  const preloaded = process.execArgv.filter((flag) => /^file:.*\/tsx\/dist\//.test(flag));
  for (const base of [from, ...preloaded]) {
    try {
      return createRequire(base).resolve('tsx/package.json');
    } catch {
      // Not installed there.
    }
  }
  return undefined;
}

async function registerTsx(manifest: string): Promise<void> {
  const require = createRequire(manifest);
  const esm = (await import(new URL('dist/esm/api/index.mjs', pathToFileURL(manifest)).href)) as {
    register(): void;
  };
  esm.register();
  (require('tsx/cjs/api') as { register(): void }).register();
}

function needsCompiler(error: unknown): error is Error {
  const { code = '', url = '' } = (error ?? {}) as { code?: string; url?: string };
  // Node's own type stripping does not look for x.ts when a module imports x.js.
  return (
    /UNKNOWN_FILE_EXTENSION|TYPESCRIPT|TYPE_STRIPPING/.test(code) ||
    (code === 'ERR_MODULE_NOT_FOUND' && url.endsWith('.js'))
  );
}

/** Finds a task among its module's exports. */
export async function findBody(exports: Record<string, unknown>, address: Address): Promise<Body> {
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
    `It is not exported from ${file}. Add "export" to its definition, at the top level of that file.`,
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
