/** Values for a workflow's inputs that are written in YAML or JSON. */
import { isRecord } from '../../../supervisor/base/options.js';
import type { ValueType } from '../file/format.js';
import { parse } from '../file/parse.js';
import { readSource, Source } from '../file/source.js';
import { LIMITS } from '../limits.js';
import type { Data, Fields } from './data.js';
import { mismatch, type Inputs } from './inputs.js';

/** Undefined unless `text` is a value of that type. */
export async function parseInput(text: string, type: ValueType): Promise<Data | undefined> {
  const source = new Source('input', text);
  const parsed = await parse(source).catch(() => undefined);
  return parsed && source.isSound && !mismatch(type, parsed.value) ? parsed.value : undefined;
}

/** Rejects with `ERR_INVALID_WORKFLOW` for a bad value, unless it is `overridden`. */
export async function readInputsFile(
  file: string,
  declared: Inputs,
  overridden: ReadonlySet<string>,
): Promise<Fields> {
  const source = await readSource(file, LIMITS.inputsFileBytes);
  const { value, place } = await parse(source);
  const fields = value ?? {};
  if (!isRecord(fields))
    return place.refuse('The file must be a map from the names of inputs to their values.');
  for (const { path, message } of declared.check(fields).issues ?? []) {
    const name = path![0] as string;
    // One that is missing here may be given elsewhere.
    if (!Object.hasOwn(fields, name) || overridden.has(name)) continue;
    place.at(name).key.report(`${JSON.stringify(name)} ${message.replace(/(?<![.?])$/, '.')}`);
  }
  source.assertSound();
  return fields;
}
