import type { Health } from '../../index.js';
import { parseCommandLine, printable } from '../command.js';
import { CLIENT_FLAGS, CLIENT_USAGE, giveUp, MonitorClient, Refusal } from '../health/monitor-client.js';
import { stackLines, type StackReport } from '../health/stack-view.js';
import { paint, stack } from '../health/table.js';

/** Each worker that is asked pauses for a moment, so they are not all asked together. */
const MOST_AT_ONCE = 8;

export const usage = `Usage: overtree stack URL [WORKER] [--json] [--token TOKEN] [--timeout TIME]

Prints what a worker is running, and where in the code it is. The worker goes on unharmed.
WORKER is an id that "overtree top" shows, such as thread-1. The default is every busy worker of that machine.
The monitor at URL needs the option "diagnostics".

  --json            Print a JSON array, with an item for each worker
${CLIENT_USAGE}

Exits with 1 if a worker cannot be asked, and 3 if the monitor is unreachable, refuses or has no diagnostics.`;

export async function run(args: string[]): Promise<number> {
  const FLAGS = { ...CLIENT_FLAGS, json: { type: 'boolean' } } as const;
  const { flags, operands } = parseCommandLine(args, FLAGS, ['URL'], ['WORKER']);
  const [url, worker] = operands;
  const client = new MonitorClient(url, flags);
  const asked =
    worker === undefined
      ? askBusyWorkers(client)
      : client.stack(worker).then((answer): StackReport[] => [{ worker, ...answer }]);

  return asked.then((reports) => {
    if (flags.json) console.log(printable(JSON.stringify(reports, undefined, 2), { multiline: true }));
    else if (reports.length === 0) console.log('No worker is busy.');
    else for (const line of stack(reports.map(stackLines))) console.log(paint(line));
    return reports.some((report) => 'error' in report) ? 1 : 0;
  }, giveUp);
}

async function askBusyWorkers(client: MonitorClient): Promise<StackReport[]> {
  const busy = busyWorkers(await client.health());
  const reports: StackReport[] = [];
  while (busy.length > 0) {
    const answers = await Promise.all(busy.splice(0, MOST_AT_ONCE).map((worker) => ask(client, worker)));
    reports.push(...answers.flat());
  }
  return reports;
}

function busyWorkers({ pools }: Health): string[] {
  return pools
    .filter(({ isolation }) => isolation !== 'remote')
    .flatMap(({ workers }) => workers.filter(({ state }) => state === 'busy').map(({ id }) => id));
}

/** Gives nothing for a worker that has ended since the snapshot. */
async function ask(client: MonitorClient, worker: string): Promise<StackReport[]> {
  try {
    return [{ worker, ...(await client.stack(worker)) }];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return error.code === 'ERR_WORKER_NOT_FOUND' ? [] : [{ worker, error: error.message }];
  }
}
