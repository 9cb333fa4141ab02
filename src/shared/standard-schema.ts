import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';

export type JsonSchema = Record<string, unknown>;

export type Validate<Output> = (
  value: unknown,
) => StandardSchemaV1.Result<Output> | Promise<StandardSchemaV1.Result<Output>>;

/** A Standard Schema that the runtime checks with `validate`, and that a model is shown as `json`. */
export function standardSchema<Input, Output = Input>(
  json: JsonSchema,
  validate: Validate<Output>,
): StandardSchemaV1<Input, Output> & StandardJSONSchemaV1<Input, Output> {
  const jsonSchema = { input: () => json, output: () => json };
  return { '~standard': { version: 1, vendor: 'overtree', validate, jsonSchema } };
}
