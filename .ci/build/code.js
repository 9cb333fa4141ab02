/**
 * Node always runs the CommonJS build, in cjs/: `import` goes through a wrapper, so a program that uses both forms has
 * one runtime. The ES build, in esm/, is for bundlers, which ask for it by the "module" condition.
 */
import { chmodSync, readFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { relative, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'rolldown';
import { EXPORTED, PROGRAMS, STANDALONE, write } from './entries.js';

/** Jest cannot require the first, an ES module. The second is too small to be worth a search in every worker. */
const INLINED = { 'p-timeout': 'license', 'quick-format-unescaped': 'LICENSE' };

/** What each entry finds by name as it runs. A tool that copies only the files in use, as Next.js does, has to be told. */
const FOUND_LATER = {
  index: ['./thread.cjs', './process.cjs', './watchdog.cjs', 'piscina', 'pino', '@opentelemetry/api'],
  cluster: ['bullmq', 'ioredis'],
  journal: ['./sqlite.cjs', 'better-sqlite3'],
};

/** Node takes a good part of a millisecond for each module, so what the host and its workers have in common is one. */
const CORE = {
  name: 'core',
  test: (id) =>
    /^(supervisor\/base\/|workers\/(?!pool|guest|inline)|src\/(define-|runtime\/keys))/.test(
      relative('.', id).replaceAll(sep, '/'),
    ),
};

const sources = (entries) =>
  Object.fromEntries(Object.entries(entries).map(([name, source]) => [name, `${source}.ts`]));

function bundle(format, entries, output = {}) {
  const extension = format === 'cjs' ? 'cjs' : 'mjs';
  return build({
    input: sources(entries),
    platform: 'node',
    external: (id) => /^[@a-z]/.test(id) && !id.endsWith('.ts') && (format !== 'cjs' || !(id in INLINED)),
    transform: { target: 'node20.20' },
    experimental: { attachDebugInfo: 'none' },
    plugins: format === 'cjs' ? [importsUnderJest] : [],
    output: {
      format,
      dir: `dist/lib/${format}`,
      entryFileNames: `[name].${extension}`,
      chunkFileNames: `[name]-[hash:6].${extension}`,
      // There are no source maps, so names and lines stay as they are, for stack traces.
      comments: false,
      minifyInternalExports: false,
      externalLiveBindings: false,
      strict: true,
      postFooter: format === 'cjs' ? namesForTracers : undefined,
      ...output,
    },
  });
}

/** Jest runs CommonJS in a context that has no `import()`. There, a package is imported by a module outside it. */
const importsUnderJest = {
  name: 'imports-under-jest',
  renderChunk: (code) =>
    code.replace(/\bimport\("([@a-z][^"]*)"\)/g, (plain, name) =>
      builtinModules.includes(name.replace('node:', ''))
        ? plain
        : `(URL instanceof Function ? ${plain} : require("./outside.cjs")("${name}"))`,
    ),
};

const OUTSIDE = `'use strict';
const Module = require('node:module');
// Whatever a test runner does to require(), a module's own method is Node's.
module.exports = URL instanceof Function ? (name) => import(name) : new Module(__filename).require(__filename);
`;

/** It is added last, as dead code is removed. */
function namesForTracers({ name, isEntry }) {
  if (!isEntry || !FOUND_LATER[name]) return '';
  const lines = FOUND_LATER[name].map((id) => `\ttry { require(${JSON.stringify(id)}); } catch {}\n`);
  return `function neverCalled() {\n${lines.join('')}}`;
}

export async function writeBundles() {
  const [{ output }] = await Promise.all([
    bundle('cjs', { ...EXPORTED, ...PROGRAMS }, { codeSplitting: { groups: [CORE] } }),
    bundle('esm', EXPORTED, { codeSplitting: { groups: [CORE] } }),
    bundle('cjs', STANDALONE),
  ]);
  for (const { name, isEntry, exports } of output) {
    if (!isEntry || !(name in EXPORTED)) continue;
    write(
      `cjs/${name}.mjs`,
      `import cjs from './${name}.cjs';\n\nexport const { ${exports.join(', ')} } = cjs;\n`,
    );
  }
  write('cjs/outside.cjs', OUTSIDE);
  for (const [name, licence] of Object.entries(INLINED))
    write(`cjs/${name}.license`, readFileSync(`node_modules/${name}/${licence}`));
  chmodSync('dist/lib/cjs/cli.cjs', 0o755);
}

/** Files of the same names that only lead to the compiler's. */
export function writeStandIns() {
  for (const [name, source] of Object.entries(EXPORTED)) {
    write(`cjs/${name}.cjs`, `module.exports = require('../../${source}.js');\n`);
    for (const folder of ['cjs', 'esm'])
      write(`${folder}/${name}.mjs`, `export * from '../../${source}.js';\n`);
  }
  for (const [name, source] of Object.entries({ ...PROGRAMS, ...STANDALONE })) {
    const imported = `import('${pathToFileURL(`dist/${source}.js`).href}')`;
    write(
      `cjs/${name}.cjs`,
      name === 'thread'
        ? `module.exports = async (handover) => (await ${imported}).default(handover);\n`
        : `${imported};\n`,
    );
  }
}
