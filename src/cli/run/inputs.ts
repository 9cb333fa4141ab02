import { isRecord, suggest } from '../../../supervisor/base/options.js';
import { put, withArticle, type Data, type Fields } from '../../workflow/values/data.js';
import type { ValueType } from '../../workflow/file/format.js';
import { parse } from '../../workflow/file/parse.js';
import { readSource, Source } from '../../workflow/file/source.js';
import { mismatch, type Inputs } from '../../workflow/values/inputs.js';
import { LIMITS } from '../../workflow/limits.js';
import { UsageError } from '../command.js';

const EXAMPLES = { number: '3', boolean: 'true', array: '["a", "b"]', object: '{"a": 1}' };

/** A workflow's input, from `--inputs FILE` and the `--input NAME=VALUE` flags, which override it. */
export async function gatherInputs(
  declared: Inputs,
  file: string | undefined,
  pairs: readonly string[],
): Promise<Fields> {
  const fromFlags: Fields = {};
  for (const pair of pairs) {
    const [, name, text] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined || text === undefined)
      throw new UsageError(`--input takes NAME=VALUE; got "${pair}".`);
    const spec = declared.specs.get(name);
    if (!spec) throw new UsageError(`The workflow has no input "${name}". ${suggest(name, declared.names)}`);
    if (Object.hasOwn(fromFlags, name))
      throw new UsageError(`--input ${name} is given twice. Write a list as ${EXAMPLES.array}.`);
    put(fromFlags, name, await convert(name, text, spec.type));
  }

  const given = { ...(file !== undefined && (await readInputs(file, declared, fromFlags))), ...fromFlags };
  const missing = declared.required.filter((name) => (given[name] ?? null) === null);
  if (missing.length === 0) return given;
  const flags = missing.map((name) => `--input ${name}=${declared.specs.get(name)!.type.toUpperCase()}`);
  throw new UsageError(`The workflow needs ${flags.join(' ')}.`);
}

/** The declared type decides, so that a string such as 007 stays as it was typed. */
async function convert(name: string, text: string, type: ValueType): Promise<Data> {
  if (type === 'string') return text;
  const source = new Source('--input', text);
  const parsed = await parse(source).catch(() => undefined);
  if (parsed && source.isSound && !mismatch(type, parsed.value)) return parsed.value;
  throw new UsageError(
    `--input ${name} must be ${withArticle(type)}, such as ${EXAMPLES[type]}; got "${text}".`,
  );
}

async function readInputs(file: string, declared: Inputs, overridden: Fields): Promise<Fields> {
  const source = await readSource(file, LIMITS.inputsFileBytes);
  const { value, place } = await parse(source);
  const fields = value ?? {};
  if (!isRecord(fields))
    return place.refuse('The file must be a map from the names of inputs to their values.');
  for (const { path, message } of declared.check(fields).issues ?? []) {
    const name = path![0] as string;
    // One that is missing here may be given by a flag.
    if (!Object.hasOwn(fields, name) || Object.hasOwn(overridden, name)) continue;
    place.at(name).key.report(`${JSON.stringify(name)} ${message.replace(/(?<![.?])$/, '.')}`);
  }
  source.assertSound();
  return fields;
}
