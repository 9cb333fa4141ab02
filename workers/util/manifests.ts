import { dirname, join } from 'node:path';

/** Each place above `path` where a package.json may be, nearest first. */
export function manifestsAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [join(folder, 'package.json'), ...manifestsAbove(folder)];
}
