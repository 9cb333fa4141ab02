import { basename } from 'node:path';
import { fieldOf, show, SupervisorError } from '../../../supervisor/base/errors.js';
import { defineTaskWith, unrecordedExec } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import { Fault, locate } from '../errors.js';
import type { Template, Templates } from '../expressions/template.js';
import type { StepSpecs } from '../file/format.js';
import type { FileLocation } from '../file/location.js';
import { DEFAULTS } from '../limits.js';
import { put, type Data } from '../values/data.js';
import { callOptions } from './call-options.js';
import type { StepCompiler } from './step.js';

type Spec = StepSpecs['command'];

/** All that decides what the program does, as a journal knows the step again by this. */
interface Invocation {
  readonly program: string;
  /** Output that no step reads is kept out of a journal. */
  readonly wantsOutput: boolean;
  readonly args: readonly string[];
  readonly cwd: string | undefined;
  readonly env: Record<string, string>;
  readonly input: string | undefined;
}

/** The program runs in a child task, so the runtime does the timing, retrying and killing. */
export const command: StepCompiler<'command'> = (spec, place, { templates, target }) => {
  checkProgram(spec.command, place.at('command'));
  const args = compileArgs(spec.args, place.at('args'), templates);
  const cwd = spec.cwd === undefined ? undefined : compileWord(spec.cwd, place.at('cwd'), templates);
  const env = compileEnv(spec.env, place.at('env'), templates);
  const input = spec.input === undefined ? undefined : compileText(spec.input, place.at('input'), templates);
  const store = target(spec.store, place.at('store'));
  const options = callOptions(spec, DEFAULTS.timeoutSeconds);
  const task = defineTaskWith({ paced: true })({
    name: spec.id ?? (basename(spec.command).trim() || 'command'),
    run: (invocation: Invocation, ctx) => execute(spec, invocation, ctx),
  });

  return async (scope) => {
    const invocation = {
      program: spec.command,
      wantsOutput: store !== undefined,
      args: await args(scope),
      cwd: await cwd?.(scope),
      env: await env(scope),
      input: await input?.(scope),
    };
    if (invocation.cwd === '') throw new Fault('"cwd" is empty. For the current directory, give ".".');
    const result = await scope.ctx.run(task, invocation, options);
    if (store) scope.state.update(store, result);
  };
};

async function execute(
  spec: Spec,
  { program, wantsOutput, args, ...options }: Invocation,
  ctx: TaskContext,
): Promise<Data> {
  const maxOutputMb = spec.max_output_mb ?? DEFAULTS.outputMb;
  try {
    const { stdout, stderr, exitCode } = await unrecordedExec(ctx)(program, args, {
      ...options,
      maxOutputMb,
    });
    return wantsOutput ? { stdout, stderr, exit_code: exitCode } : null;
  } catch (error) {
    if (error instanceof SupervisorError && fieldOf(error, 'limit') === 'maxOutputMb')
      error.message = error.message.replace('"maxOutputMb"', '"max_output_mb"');
    throw error;
  }
}

/** The file names the program. Were it a template, whoever supplied an input, a model included, could run anything. */
function checkProgram(program: string, place: FileLocation): void {
  if (program.includes('{{'))
    place.report(
      '"command" cannot be a template, as data must not choose the program. Choose with a conditional.',
    );
  else if (program.includes('\0')) place.report('"command" has a NUL character. Remove it.');
  else if (/^[^/\\]*\s/.test(program))
    place.report(
      '"command" is only the program, as there is no shell to split it. List its arguments in "args".',
    );
}

function compileArgs(args: Spec['args'] = [], place: FileLocation, templates: Templates): Template<string[]> {
  if (typeof args !== 'string') {
    const words = args.map((arg = '', index) => compileWord(arg, place.at(index), templates));
    return async (scope) => {
      const filled: string[] = [];
      for (const word of words) filled.push(await word(scope));
      return filled;
    };
  }
  if (!args.trimStart().startsWith('{{')) {
    place.report(
      '"args" must be a list, such as [-l, "{{ inputs.file }}"]. No shell splits text into arguments.',
    );
    return async () => [];
  }
  const expression = templates.expression(args, place);
  return async (scope) => {
    const list = await expression.value(scope);
    if (!Array.isArray(list))
      throw expression.blame(new Fault(`"args" must be an array; got ${show(list)}.`));
    const missing = list.findIndex((arg) => arg === null);
    if (missing >= 0) {
      const fix = "Give it a fallback, such as ?? '', or leave it out.";
      throw expression.blame(new Fault(`Item ${missing + 1} of "args" is undefined or null. ${fix}`));
    }
    return list.map((arg, index) => withoutNul(asText(arg), place.at(index)));
  };
}

function compileEnv(
  env: Spec['env'] = {},
  place: FileLocation,
  templates: Templates,
): Template<Invocation['env']> {
  const variables = Object.entries(env).map(([name, value = '']) => {
    if (!/^[^=\0]+$/.test(name))
      place
        .at(name)
        .key.report('The name of a variable cannot be empty, or have "=" or a NUL character in it.');
    return [name, compileWord(value, place.at(name), templates)] as const;
  });
  return async (scope) => {
    const filled = {};
    for (const [name, value] of variables) put(filled, name, await value(scope));
    return filled;
  };
}

/** Text that the system passes to a program, and so would end at a NUL. */
function compileWord(value: Data, place: FileLocation, templates: Templates): Template<string> {
  const text =
    typeof value === 'string' ? templates.word(value, place) : compileText(value, place, templates);
  return async (scope) => withoutNul(await text(scope), place);
}

function compileText(value: Data, place: FileLocation, templates: Templates): Template<string> {
  if (typeof value === 'string') return templates.text(value, place);
  const template = templates.value(typeof value === 'object' ? value : place.spelling(value), place);
  return async (scope) => asText((await template(scope))!);
}

function asText(value: Data): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** The text is not shown, as it may be a secret. */
function withoutNul(text: string, place: FileLocation): string {
  if (!text.includes('\0')) return text;
  const fault = new Fault(
    `${place.label} has a NUL character, which a program can be given only in "input".`,
  );
  throw locate(fault, place.position);
}
