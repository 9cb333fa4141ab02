import { suggest } from '../../../supervisor/base/options.js';
import { parseInput, readInputsFile, withArticle } from '../../workflow/contract.js';
import type { Data, Fields, Inputs, ValueType } from '../../workflow/contract.js';
import { UsageError } from '../command.js';

const EXAMPLES = { number: '3', boolean: 'true', array: '["a", "b"]', object: '{"a": 1}' };

/** A workflow's input, from `--inputs FILE` and the `--input NAME=VALUE` flags, which override it. */
export async function gatherInputs(
  declared: Inputs,
  file: string | undefined,
  pairs: readonly string[],
): Promise<Fields> {
  const fromFlags = new Map<string, Data>();
  for (const pair of pairs) {
    const [, name, text] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined || text === undefined)
      throw new UsageError(`--input takes NAME=VALUE; got "${pair}".`);
    const spec = declared.specs.get(name);
    if (!spec) throw new UsageError(`The workflow has no input "${name}". ${suggest(name, declared.names)}`);
    if (fromFlags.has(name))
      throw new UsageError(`--input ${name} is given twice. Write a list as ${EXAMPLES.array}.`);
    fromFlags.set(name, await convert(name, text, spec.type));
  }

  const fromFile = file === undefined ? {} : await readInputsFile(file, declared, new Set(fromFlags.keys()));
  const given = { ...fromFile, ...Object.fromEntries(fromFlags) };
  const missing = declared.required.filter((name) => (given[name] ?? null) === null);
  if (missing.length === 0) return given;
  const flags = missing.map((name) => `--input ${name}=${declared.specs.get(name)!.type.toUpperCase()}`);
  throw new UsageError(`The workflow needs ${flags.join(' ')}.`);
}

async function convert(name: string, text: string, type: ValueType): Promise<Data> {
  // So that a string such as 007 stays as it was typed.
  if (type === 'string') return text;
  const value = await parseInput(text, type);
  if (value !== undefined) return value;
  throw new UsageError(
    `--input ${name} must be ${withArticle(type)}, such as ${EXAMPLES[type]}; got "${text}".`,
  );
}
