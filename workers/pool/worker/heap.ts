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
  // Not imported, so that it loads while the first worker starts and not before.
  return Math.min(told, process.getBuiltinModule('node:v8').getHeapStatistics().heap_size_limit / 2 ** 20);
}
