import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT, start, tempDir } from '../../support/index.js';

const TASKS = (module) => `
const { defineTask } = require(${JSON.stringify(ROOT)});
const { appendFileSync, existsSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const task = (name, run, more) => defineTask({ name, module: ${module}, pool: 'work', run, ...more });
const appears = async (file) => { while (!existsSync(file)) await sleep(5); };

const edition = task('edition', () => dependency.edition, {
  setup: () => dependency.setup?.(appears),
  teardown: () => appendFileSync(process.env.JOURNAL, 'teardown ' + dependency.edition + '\\n'),
});
const held = task('held', async (file, ctx) => (ctx.emit('held'), await appears(file), dependency.edition));
const nested = task('nested', (_, ctx) => ctx.run(edition));
const items = task('items', async function* (file) {
  yield dependency.edition;
  await appears(file);
  yield dependency.edition;
});
const shared = task('shared', async (file, ctx) => (ctx.emit('held'), await appears(file), dependency.edition), { dedupe: () => 1 });
const exit = task('exit', () => process.exit(1));
`;
const NAMES = '{ edition, held, nested, items, shared, exit }';

const FORMATS = {
  mjs: {
    tasks: `import { createRequire } from 'node:module';
      import dependency from './dependency.mjs';
      const require = createRequire(import.meta.url);
      ${TASKS('import.meta.url')} export ${NAMES};`,
    exporting: 'export default',
  },
  cjs: {
    tasks: `const dependency = require('./dependency.cjs'); ${TASKS('__filename')} module.exports = ${NAMES};`,
    exporting: 'module.exports =',
  },
};

/** A supervisor whose pool `work` runs tasks from a temporary module. They answer with the edition of its dependency. */
export async function withEditions(t, { format = 'mjs', serial, ...pool } = {}) {
  const dir = tempDir(t);
  const { tasks: source, exporting } = FORMATS[format];
  const write = (name, text) => {
    writeFileSync(join(dir, 'new'), text);
    renameSync(join(dir, 'new'), join(dir, name));
  };
  const publish = (edition, { before = '', setup } = {}) => {
    write(`dependency.${format}`, `${before}\n${exporting} { edition: ${edition}, setup: ${setup} };`);
    write(`tasks.${format}`, source);
  };
  publish(1);
  write('journal', '');
  const loaded = await import(pathToFileURL(join(dir, `tasks.${format}`)));
  const work = { isolation: 'thread', size: 2, env: { JOURNAL: join(dir, 'journal') }, ...pool };
  const sup = await start(t, { serial, pools: { work } });
  return {
    sup,
    pool: sup.pool('work'),
    tasks: loaded.default ?? loaded,
    publish,
    unexport: () => write(`tasks.${format}`, source.replace(NAMES, '{ held }')),
    gate: (name) => join(dir, name),
    open: (name) => write(name, ''),
    journal: () => readFileSync(join(dir, 'journal'), 'utf8').split('\n').slice(0, -1),
    workers: () => sup.health().pools.find(({ name }) => name === 'work').workers,
  };
}

/** Keeps `callers` calls going, until the function that it returns is called. That gives their distinct results. */
export function underLoad(call, callers = 4) {
  const results = new Set();
  let going = true;
  const loops = Array.from({ length: callers }, async () => {
    do results.add(await call().catch((error) => error.message));
    while (going);
  });
  return async () => {
    going = false;
    await Promise.all(loops);
    return [...results].sort();
  };
}
