import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

/** What the package exports: the name of each file in dist/lib, and its source without the extension. */
export const EXPORTED = {
  index: 'src/index',
  monitor: 'src/monitor/index',
  agents: 'src/agents/index',
  workflow: 'src/workflow/index',
  cluster: 'src/cluster/index',
  a2a: 'src/a2a/index',
  journal: 'src/journal/index',
  esbuild: 'src/bundling/esbuild',
  next: 'src/bundling/next',
};

/** What is started by its path, and shares the runtime with those. */
export const PROGRAMS = {
  cli: 'src/cli/main',
  'next-loader': 'src/bundling/next-loader',
  sqlite: 'src/journal/sqlite/thread',
  thread: 'workers/guest/thread-entry',
  process: 'workers/guest/process-entry',
};

/** It is run from its text, so it can require no other file. */
export const STANDALONE = { watchdog: 'workers/guest/watchdog' };

/** Writes a file under dist/lib. */
export function write(name, text) {
  mkdirSync(dirname(`dist/lib/${name}`), { recursive: true });
  writeFileSync(`dist/lib/${name}`, text);
}
