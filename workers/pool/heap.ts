import { getHeapStatistics } from 'node:v8';
import { resourceLimits } from 'node:worker_threads';

let resultMb: number | undefined;

/** A quarter of this thread's heap: what it can decode, and still hold what it has. */
export function defaultResultMb(): number {
  return (resultMb ??= Math.max(1, Math.floor(oldSpaceMb() / 4)));
}

/** V8's own figure includes the young generation, which a value does not stay in, and which can be most of a small heap. */
function oldSpaceMb(): number {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
  const asked = [...flags.matchAll(/--max[-_]old[-_]space[-_]size[= ](\d+)/g)].at(-1)?.[1];
  const told = Number(asked) || resourceLimits.maxOldGenerationSizeMb || Infinity;
  return Math.min(told, getHeapStatistics().heap_size_limit / 2 ** 20);
}
