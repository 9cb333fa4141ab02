import { fileURLToPath } from 'node:url';
import { parseOptions, rule } from '../../supervisor/base/options.js';
import { languageModel, type LanguageModel } from '../agents/contract.js';
import { defineTaskWith } from '../extension.js';
import type { Task } from '../index.js';
import { standardSchema } from '../shared/standard-schema.js';
import { taskListRule } from '../shared/tasks-by-name.js';
import { openRunBudget } from './budget.js';
import { compileFile, taskFinder, type Compiled } from './compile.js';
import { unlessLeft } from './leaving.js';
import { keepingPartialResult } from './state/partial.js';
import { toData } from './values/data.js';
import { withSandbox } from './sandbox/shared-engine.js';
import { faultsAsIssues } from './values/inputs.js';

export interface WorkflowOptions {
  /** The tasks and agents that steps may name. Default: none. */
  tasks?: readonly Task[];
  /** Needed if the file has a `prompt_template` or an `agent_prompt`. */
  model?: LanguageModel;
}

const tasks = taskListRule('a task or an agent', 'Rename one.');

const path = rule<string | URL>('a path or a file URL', (value) =>
  value instanceof URL ? value.protocol === 'file:' : typeof value === 'string' && value !== '',
);

/**
 * Reads a YAML or JSON workflow and gives a task. Its input is the file's `inputs`, and its result the final
 * state with its computed fields. Rejects with `ERR_INVALID_WORKFLOW` if anything is wrong with the file.
 */
export async function loadWorkflow<
  Input extends object | undefined = Record<string, unknown> | undefined,
  State extends object = Record<string, unknown>,
>(file: string | URL, options?: WorkflowOptions): Promise<Task<Input, State>> {
  const given = parseOptions({ tasks, model: languageModel }, options);
  const task = taskFinder(given.tasks?.values() ?? [], 'Pass it to loadWorkflow() in "tasks".');
  const name = String(path(file, 'file')).startsWith('file:') ? fileURLToPath(file) : (file as string);
  const compiled = await compileFile(name, task, {
    model: given.model,
    howToGive: 'Pass "model" to loadWorkflow().',
  });
  return defineWorkflow(compiled) as Task<unknown, never>;
}

/** @internal */
export function defineWorkflow({ body, description, maxTokens }: Compiled): Task<unknown, object> {
  const attributes = { 'gen_ai.operation.name': 'invoke_workflow', 'gen_ai.workflow.name': body.name };
  return defineTaskWith({ paced: true, span: { name: `invoke_workflow ${body.name}`, attributes } })({
    name: body.name,
    description,
    // A copy, as the caller is free to change its own.
    input: standardSchema(
      body.inputs.jsonSchema,
      faultsAsIssues((given) => body.inputs.check(toData(given, 'input'))),
    ),
    run: (inputs, ctx) =>
      withSandbox(() => {
        const state = body.newState(inputs, ctx);
        return keepingPartialResult(ctx, state, async () => {
          if (maxTokens !== undefined) await openRunBudget(ctx, body.name, maxTokens);
          return unlessLeft(ctx, body.run(inputs, ctx, state));
        });
      }),
  });
}
