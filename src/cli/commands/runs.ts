import { suggest } from '../../../supervisor/base/options.js';
import type { RunStatus } from '../../index.js';
import { RUN_STATUSES, type JournalInspector } from '../../journal/contract.js';
import { parseCommandLine, printable, UsageError } from '../command.js';
import { paint, stack, type Line } from '../health/table.js';
import { checkName, JOURNAL_FLAGS, JOURNAL_USAGE, journalAddress } from '../journal-address.js';
import { inspecting } from '../open-journal.js';
import { excerptOf } from '../runs/excerpt.js';
import { childTree, runFacts, runList } from '../runs/view.js';
import { asJson, jsonData } from '../runs/words.js';

const DEFAULT_LIMIT = 100;

export const usage = `Usage: overtree runs [ACTION] [OPTIONS]

Lists, inspects and steers the runs in a journal. It runs none itself, and works beside the supervisor that does.

  list                    The runs, newest first. This is the default
  show ID                 One run, with the tree of its recorded children
  signal ID NAME [JSON]   Sends a signal, with a value for ctx.waitFor(NAME)
  cancel ID               Ends a run that has not ended
  retry ID                Queues a failed or cancelled run, to go on from its recorded successes
  delete ID               Removes a run that has ended

${JOURNAL_USAGE}
  --status STATUS      For list: ${RUN_STATUSES.join(', ')}. Repeat it for more
  --task NAME          For list: only the runs of this task or workflow
  --limit N            For list and show: the most runs, or children, to print. Default ${DEFAULT_LIMIT}
  --json               For list and show: print JSON

Exits 0 if it was done, and 1 if the journal cannot be used, the run does not exist, or its status does not allow it.`;

const SHOW_FLAGS = { ...JOURNAL_FLAGS, limit: { type: 'string' }, json: { type: 'boolean' } } as const;
const LIST_FLAGS = {
  ...SHOW_FLAGS,
  status: { type: 'string', multiple: true },
  task: { type: 'string' },
} as const;

/** Checks its arguments, which begin with its own name, and gives the work to do once the journal is open. */
type Action = (args: string[]) => (journal: JournalInspector) => Promise<void>;

const ACTIONS: Record<string, Action> = {
  list(args) {
    const { flags } = parseCommandLine(args, LIST_FLAGS, [], ['ACTION']);
    const limit = limitOf(flags.limit);
    const status = flags.status?.map(statusOf);
    const task = flags.task === undefined ? undefined : checkName(flags.task, '--task');
    return async (journal) => {
      const found = await journal.list({ status, task, limit: limit + 1 });
      const runs = found.slice(0, limit);
      if (flags.json) console.log(asJson(runs));
      else if (runs.length > 0) print(runList(runs));
      else say(`There are no ${(status ?? task) ? 'such ' : ''}runs.`);
      if (found.length > limit) console.error('overtree: There are more runs. Raise --limit to see them.');
    };
  },

  show(args) {
    const { flags, operands } = parseCommandLine(args, SHOW_FLAGS, ['ACTION', 'ID']);
    const [id, limit] = [checkName(operands[1], 'ID'), limitOf(flags.limit)];
    return async (journal) => {
      const { children, ...run } = await journal.show(id);
      const excerpt = await excerptOf(children, limit);
      if (!flags.json) return print(stack([runFacts(run), childTree(excerpt)]));
      const { outcome, input, ...info } = run;
      const result = outcome?.status === 'ok' ? jsonData(outcome.value) : undefined;
      console.log(asJson({ ...info, input: jsonData(input), result, ...excerpt }));
    };
  },

  signal(args) {
    const { operands } = parseCommandLine(args, JOURNAL_FLAGS, ['ACTION', 'ID', 'NAME'], ['JSON']);
    const [id, name] = [checkName(operands[1], 'ID'), checkName(operands[2], 'NAME')];
    const value = valueOf(operands[3]);
    return async (journal) => {
      await journal.signal(id, name, value);
      say(`Signal "${name}" was sent to run "${id}".`);
    };
  },

  cancel: onRun(async (journal, id) => {
    const wasOpen = await journal.cancel(id, new Error('It was cancelled from the command line.'));
    say(`Run "${id}" ${wasOpen ? 'was cancelled' : 'had already ended'}.`);
  }),

  retry: onRun(async (journal, id) => {
    await journal.retry(id);
    say(
      `Run "${id}" is queued. A supervisor that has its task goes on with it, as does its "overtree run" command.`,
    );
  }),

  delete: onRun(async (journal, id) => {
    if (!(await journal.delete(id))) throw new Error(`There is no run "${id}".`);
    say(`Run "${id}" was deleted.`);
  }),
};

export async function run(args: string[]): Promise<number> {
  const { flags, operands } = parseCommandLine(args, LIST_FLAGS, [], ['ACTION', 'ID', 'NAME', 'JSON']);
  const [name = 'list'] = operands;
  if (!Object.hasOwn(ACTIONS, name))
    throw new UsageError(`Unknown action "${name}". ${suggest(name, Object.keys(ACTIONS))}`);
  const work = ACTIONS[name]!(args);
  const address = journalAddress(flags);
  if (!address) throw new UsageError('Missing --journal, or OVERTREE_JOURNAL.');
  await inspecting(address, work);
  return 0;
}

/** An action that takes only the id of a run. */
function onRun(work: (journal: JournalInspector, id: string) => Promise<void>): Action {
  return (args) => {
    const id = checkName(parseCommandLine(args, JOURNAL_FLAGS, ['ACTION', 'ID']).operands[1], 'ID');
    return (journal) => work(journal, id);
  };
}

function limitOf(text: string | undefined): number {
  if (text === undefined) return DEFAULT_LIMIT;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new UsageError(`--limit must be a whole number above 0; got "${text}".`);
}

function statusOf(text: string): RunStatus {
  const status = RUN_STATUSES.find((each) => each === text);
  if (!status) throw new UsageError(`Unknown status "${text}". ${suggest(text, RUN_STATUSES)}`);
  return status;
}

function valueOf(json: string | undefined): unknown {
  try {
    return json === undefined ? undefined : JSON.parse(json);
  } catch {
    throw new UsageError(`The value of a signal must be JSON, such as true, '"yes"' or '{"by": "Ann"}'.`);
  }
}

function print(lines: readonly Line[]): void {
  console.log(lines.map((line) => paint(line)).join('\n'));
}

function say(sentence: string): void {
  console.log(printable(sentence));
}
