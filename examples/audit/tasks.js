import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { defineTask } from 'overtree';

const SKIPPED = new Set(['.git', 'node_modules']);

const CHECKS = {
  'a merge conflict marker': /^(<{7}|>{7}) /,
  'a private key': /-{5}BEGIN [A-Z ]*PRIVATE KEY/,
  'a debugger statement': /^\s*debugger;?\s*$/,
  'an unfinished note': /\b(TODO|FIXME)\b[:(]/,
};

async function walk(folder, inside) {
  const files = [];
  for (const entry of await readdir(join(folder, inside), { withFileTypes: true })) {
    const path = join(inside, entry.name);
    if (entry.isFile()) files.push(path);
    else if (entry.isDirectory() && !SKIPPED.has(entry.name)) files.push(await walk(folder, path));
  }
  return files.flat();
}

export const listFiles = defineTask({
  name: 'list_files',
  run: async (folder) => (await walk(folder, '')).sort(),
});

// It has a module, so an item runs it on a thread, where the item's timeout can stop it whatever it is doing.
export const scan = defineTask({
  name: 'scan',
  module: import.meta.url,
  async run({ folder, file }) {
    const bytes = await readFile(join(folder, file));
    const lines = bytes.includes(0) ? [] : bytes.toString().trimEnd().split('\n');
    const findings = lines.flatMap((text, index) =>
      Object.keys(CHECKS)
        .filter((what) => CHECKS[what].test(text))
        .map((what) => ({ line: index + 1, what })),
    );
    return { lines: lines.length, findings };
  },
});
