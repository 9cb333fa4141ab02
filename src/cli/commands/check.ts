import { SupervisorError } from '../../index.js';
import { compileFile, taskFinder } from '../../workflow/contract.js';
import { parseCommandLine, printable } from '../command.js';
import { importTasks } from '../tasks-module.js';

export const usage = `Usage: overtree check FILE [--tasks MODULE]

Checks a workflow file without running it, and lists each problem as FILE:LINE:COLUMN.

  --tasks MODULE   Also check the names of tasks against those that this module exports

Exits 0 if the file is valid, and 1 if it is not.`;

export async function run(args: string[]): Promise<number> {
  const { flags, operands } = parseCommandLine(args, { tasks: { type: 'string' } }, ['FILE']);
  const [file] = operands;
  const unchecked = new Set<string>();
  const findTask =
    flags.tasks === undefined
      ? (name: string) => void unchecked.add(name)
      : taskFinder(await importTasks(flags.tasks), '');

  try {
    await compileFile(file, findTask, {});
  } catch (error) {
    if (!(error instanceof SupervisorError && error.code === 'ERR_INVALID_WORKFLOW')) throw error;
    // With nothing before the position, an editor can read every line.
    console.error(printable(error.message, { multiline: true }));
    return 1;
  }
  const caveat =
    unchecked.size > 0 ? ` Add --tasks MODULE to check that these exist: ${[...unchecked].join(', ')}.` : '';
  console.log(printable(`${file} is a valid workflow.${caveat}`));
  return 0;
}
