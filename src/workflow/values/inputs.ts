import type { StandardSchemaV1 } from '@standard-schema/spec';
import { show } from '../../../supervisor/base/errors.js';
import { isRecord, suggest } from '../../../supervisor/base/options.js';
import type { JsonSchema, Validate } from '../../shared/standard-schema.js';
import { own, put, typeOf, withArticle, type Data, type Fields } from './data.js';
import { Fault } from '../errors.js';
import type { InputSpec, Named, ValueType } from '../file/format.js';
import type { FileLocation } from '../file/location.js';

/** The inputs that a workflow or a sub-agent task declares. */
export class Inputs {
  readonly specs = new Map<string, InputSpec>();
  /** Those with a bad declaration too. */
  readonly names: readonly string[];

  constructor(specs: Named<InputSpec>, place: FileLocation) {
    this.names = Object.keys(specs);
    for (const [name, spec] of Object.entries(specs)) {
      if (!spec) continue;
      this.specs.set(name, spec);
      // `default: null` on an input that says it is optional is a common way to write "none".
      if (spec.default === undefined || (spec.default === null && !spec.required)) continue;
      const complaint = spec.required
        ? 'would never be used, as the input is required'
        : mismatch(spec.type, spec.default);
      if (complaint) place.at(name).at('default').report(`The default of "${name}" ${complaint}.`);
    }
  }

  get required(): string[] {
    return [...this.specs].filter(([, spec]) => isRequired(spec)).map(([name]) => name);
  }

  /** Checks the values and fills in the defaults. `null` counts as not given. Nothing is copied. */
  check(given: Data | undefined): StandardSchemaV1.Result<Fields> {
    given ??= {};
    if (!isRecord(given)) return { issues: [{ message: mismatch('object', given)! }] };
    const value: Fields = {};
    const issues = Object.keys(given)
      .filter((name) => !this.specs.has(name))
      .map((name) => ({ path: [name], message: `is not an input. ${suggest(name, this.names)}` }));
    for (const [name, spec] of this.specs) {
      const field = own(given, name) ?? spec.default;
      const isMissing = field === undefined || field === null;
      const message = isMissing
        ? isRequired(spec) && `is required: give ${withArticle(spec.type)}`
        : mismatch(spec.type, field);
      if (message) issues.push({ path: [name], message });
      else if (field !== undefined) put(value, name, field);
    }
    return issues.length > 0 ? { issues } : { value };
  }

  get jsonSchema(): JsonSchema {
    const properties = [...this.specs].map(
      ([name, { required: _, ...rest }]) => [name, structuredClone(rest)] as const,
    );
    return {
      type: 'object',
      properties: Object.fromEntries(properties),
      required: this.required,
      additionalProperties: false,
    };
  }
}

function isRequired(spec: InputSpec): boolean {
  return spec.required ?? spec.default === undefined;
}

export function mismatch(type: ValueType, value: unknown): string | undefined {
  return typeOf(value) === type ? undefined : `must be ${withArticle(type)}; got ${show(value)}`;
}

/** For a schema whose check may throw a `Fault`, so that the runtime refuses that input as it does any bad one. */
export function faultsAsIssues<Output>(validate: Validate<Output>): Validate<Output> {
  return async (value) => {
    try {
      return await validate(value);
    } catch (error) {
      if (error instanceof Fault) return { issues: [{ message: error.message }] };
      throw error;
    }
  };
}
