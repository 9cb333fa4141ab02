import { asJson } from '../../shared/json.js';

const VARIABLE = /\{\{\s*([\p{L}_][\p{L}\p{M}\p{N}_.-]*)\s*\}\}/gu;

type Vars = Readonly<Record<string, unknown>>;

/** The variables of `template` that have no value in `vars`. */
export function missingVariables(template: string, vars: Vars): string[] {
  const names = new Set(Array.from(template.matchAll(VARIABLE), (match) => match[1]!));
  return [...names].filter((name) => !Object.hasOwn(vars, name) || (vars[name] ?? null) === null);
}

/** One pass, so a value that looks like a variable stays as it is. Objects are written as JSON. */
export function fill(template: string, vars: Vars): string {
  return template.replace(VARIABLE, (_, name: string) => {
    const value = vars[name] as string | number | boolean | bigint | object;
    if (value instanceof Date) return value.toJSON() ?? String(value);
    return typeof value === 'object' ? asJson(value) : value.toString();
  });
}
