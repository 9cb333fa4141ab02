import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, toError } from '../../supervisor/base/errors.js';
import { misuse } from '../../supervisor/base/options.js';
import type { JsonSchema } from '../shared/standard-schema.js';

const MOST_ISSUES = 20;

export function isSchema(value: unknown): value is StandardSchemaV1 {
  return (
    typeof (value as Partial<StandardSchemaV1> | null | undefined)?.['~standard']?.validate === 'function'
  );
}

/** The JSON Schema of what `schema` accepts, or undefined if its library makes none. */
export function jsonSchemaOf(schema: StandardSchemaV1, owner: string): JsonSchema | undefined {
  const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
  try {
    if (!jsonSchema) return undefined;
    const { $schema: _dialect, ...rest } = jsonSchema.input({ target: 'draft-2020-12' });
    return rest;
  } catch (thrown) {
    throw misuse(
      `${owner} has a schema that a model cannot fill in with JSON: ${messageOf(toError(thrown))}`,
    );
  }
}

/** A copy of `schema` whose references still hold when it is put at `pointer` in another. */
export function relocate(schema: JsonSchema, pointer: string): JsonSchema {
  const move = (key: string, value: unknown): unknown =>
    key === '$ref' && typeof value === 'string' ? value.replace(/^#(?=\/|$)/, `#${pointer}`) : value;
  return JSON.parse(JSON.stringify(schema, move)) as JsonSchema;
}

export function describeIssues(root: string, issues: readonly StandardSchemaV1.Issue[]): string {
  const lines = issues.slice(0, MOST_ISSUES).map(({ message, path = [] }) => {
    const keys = path.map((step) => String(typeof step === 'object' ? step.key : step));
    return `${[root, ...keys].join('.')}: ${message}`;
  });
  return lines.join('; ');
}
