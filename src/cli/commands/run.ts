import { constants } from 'node:os';
import { messageOf } from '../../../supervisor/base/errors.js';
import type { LanguageModel } from '../../agents/index.js';
import { compileFile, defineWorkflow, taskFinder } from '../../workflow/contract.js';
import { parseCommandLine, UsageError } from '../command.js';
import { checkName, JOURNAL_FLAGS, JOURNAL_USAGE, journalAddress } from '../journal-address.js';
import { executeAsCall } from '../run/as-call.js';
import { gatherInputs } from '../run/inputs.js';
import type { Job } from '../run/job.js';
import { divertOutput, formatState } from '../run/output.js';
import { Reporter } from '../run/progress.js';
import { importTasks } from '../tasks-module.js';

export const usage = `Usage: overtree run FILE [OPTIONS]

Runs a workflow file. The final state goes to standard output, and all else to standard error.
If the run fails or is cancelled, the state so far is printed.

  --tasks MODULE       A JavaScript or TypeScript file that exports the tasks that steps name
  --input NAME=VALUE   One input; repeat it for more. Write an array or an object as JSON
  --inputs FILE        Inputs from a YAML or JSON file. --input overrides them
  --model-url URL      An OpenAI-compatible API for prompts, such as http://localhost:11434/v1
  --model NAME         The model to ask there. A key is read from OVERTREE_API_KEY
  --serial             Serial debug mode: one item at a time, everything on the main thread
  --json               Print the state as JSON, not YAML
${JOURNAL_USAGE}
  --run-id ID          The name of the run in the journal. Default: a new one, which is printed

With a journal, each step is recorded, and Ctrl-C leaves the run unfinished. The same command, with the same
--run-id, goes on with it, or prints its result if it has ended. See also "overtree runs".

Exits 0 if all went well, 1 if the workflow failed, 2 if it finished but an item failed, and 130 on Ctrl-C.`;

const FLAGS = {
  tasks: { type: 'string' },
  input: { type: 'string', multiple: true },
  inputs: { type: 'string' },
  'model-url': { type: 'string' },
  model: { type: 'string' },
  serial: { type: 'boolean' },
  json: { type: 'boolean' },
  ...JOURNAL_FLAGS,
  'run-id': { type: 'string' },
} as const;

export async function run(args: string[]): Promise<number> {
  const { flags, operands } = parseCommandLine(args, FLAGS, ['FILE']);
  const address = journalAddress(flags);
  const runId = flags['run-id'];
  if (runId !== undefined && !address) throw new UsageError('--run-id needs --journal, or OVERTREE_JOURNAL.');
  if (runId !== undefined) checkName(runId, '--run-id');
  const reporter = new Reporter(address !== undefined);
  const print = divertOutput((text) => reporter.write(text));

  const model = await connect(flags['model-url'], flags.model);
  const tasks = flags.tasks === undefined ? [] : await importTasks(flags.tasks);
  const findTask = taskFinder(tasks, 'Add --tasks MODULE, a file that exports it.');
  const compiled = await compileFile(operands[0], findTask, {
    model,
    howToGive: 'Add --model-url URL --model NAME.',
  });
  const input = await gatherInputs(compiled.body.inputs, flags.inputs, flags.input ?? []);

  const job: Job = {
    workflow: defineWorkflow(compiled),
    input,
    serial: flags.serial,
    reporter,
    printState: async (state) => print(await formatState(state, flags.json ?? false)),
  };
  const { error, signal, failedItems, advice } = address
    ? await (await import('../run/as-run.js')).executeAsRun(job, address, runId)
    : await executeAsCall(job);
  if (signal) return 128 + constants.signals[signal];
  if (!error) {
    if (failedItems) reporter.say(`overtree: ${failedItems}`);
    return failedItems ? 2 : 0;
  }
  // A task's own error does not say which step called it.
  const { step } = error as { step?: string };
  const message = messageOf(error);
  const located =
    step === undefined || message.startsWith(`${operands[0]}:`) ? message : `${step}: ${message}`;
  throw new Error(advice === undefined ? located : `${located}\n${advice}`);
}

async function connect(
  baseURL: string | undefined,
  model: string | undefined,
): Promise<LanguageModel | undefined> {
  if (baseURL === undefined && model === undefined) return undefined;
  if (baseURL === undefined || model === undefined)
    throw new UsageError('--model-url and --model go together.');
  if (!/^https?:\/\//i.test(baseURL))
    throw new UsageError('--model-url must start with http:// or https://.');
  const { openaiCompatible } = await import('../../agents/index.js');
  return openaiCompatible({ baseURL, model, apiKey: process.env.OVERTREE_API_KEY || undefined });
}
