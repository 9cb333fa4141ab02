import { inspect } from 'node:util';

/** How deep JSON from outside may nest. `JSON.stringify` runs out of stack long before `JSON.parse` does. */
export const DEEPEST = 100;

export function isTooDeep(value: unknown, levels = DEEPEST): boolean {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false;
  return levels === 0 || Object.values(value).some((inner) => isTooDeep(inner, levels - 1));
}

/** Any value, for a model to read: as JSON if it can be. */
export function asJson(value: unknown): string {
  try {
    return JSON.stringify(value, plain) ?? inspect(value);
  } catch {
    // It is circular.
    return inspect(value, { depth: 6, breakLength: Infinity });
  }
}

/** For what JSON would refuse, or write as `{}`. */
function plain(_: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...(value as Iterable<unknown>)];
  const asText = typeof value === 'bigint' || value instanceof Error || value instanceof RegExp;
  return asText ? String(value) : value;
}
