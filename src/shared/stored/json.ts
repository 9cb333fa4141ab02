/** Larger values are written in V8's format, and are not looked over. */
const MOST_VALUES = 512;
const LONGEST_STRING = 8192;

let budget = 0;
const seen: object[] = [];

/**
 * Whether JSON would bring `value` back exactly as a structured clone would. JSON can be read in Redis by eye,
 * but loses `-0`, `NaN`, `undefined`, holes, cycles and repeated references.
 */
export function survivesJson(value: unknown): boolean {
  budget = MOST_VALUES;
  if (typeof value !== 'object') return check(value);
  try {
    return check(value);
  } finally {
    while (seen.length > 0) seen.pop();
  }
}

function check(value: unknown): boolean {
  if (--budget < 0) return false;
  switch (typeof value) {
    case 'string':
      return value.length <= LONGEST_STRING;
    case 'number':
      return Number.isFinite(value) && !Object.is(value, -0);
    case 'boolean':
      return true;
    case 'object':
      return value === null || checkObject(value);
    default:
      return false;
  }
}

function checkObject(value: object): boolean {
  if (seen.includes(value) || 'toJSON' in value) return false;
  seen.push(value);
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === Array.prototype && Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) if (!check(value[i])) return false;
    return Object.keys(value).length === value.length;
  }
  if (prototype !== Object.prototype) return false;
  for (const key in value) if (!check((value as Record<string, unknown>)[key])) return false;
  return true;
}
