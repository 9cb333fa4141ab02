import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../../../supervisor/base/deferred.js';
import type { Health } from '../../index.js';
import { parseCommandLine } from '../command.js';
import * as view from '../health/view.js';
import {
  CLIENT_FLAGS,
  CLIENT_USAGE,
  durationFlag,
  giveUp,
  MonitorClient,
  NoAnswer,
} from '../health/monitor-client.js';
import { openScreen } from '../health/screen.js';
import { paint, stack, type Line } from '../health/table.js';

const FLAGS = {
  ...CLIENT_FLAGS,
  interval: { type: 'string', default: '1s' },
  once: { type: 'boolean' },
} as const;

export const usage = `Usage: overtree top URL [--interval TIME] [--once] [--token TOKEN] [--timeout TIME]

Watches the supervisor whose monitor is at URL, until you press q.

  --interval TIME   Time between updates. Default: 1s
  --once            Print one snapshot and exit, as it does when the output is not a terminal
${CLIENT_USAGE}

Exits with 3 if the monitor does not answer at the start. After that it keeps trying.`;

export async function run(args: string[]): Promise<number> {
  const { flags, operands } = parseCommandLine(args, FLAGS, ['URL']);
  const interval = durationFlag('--interval', flags.interval);
  const client = new MonitorClient(operands[0], flags);
  const live = process.stdout.isTTY && process.env.TERM !== 'dumb' && !flags.once;

  return client.health().then(async (health) => {
    if (live) {
      const quit = deferred();
      await Promise.race([quit.promise, watch(client, health, interval, openScreen(quit.resolve))]);
    } else {
      const lines = stack(sections(health));
      console.log(lines.map((line) => paint(line)).join('\n'));
    }
    return 0;
  }, giveUp);
}

function sections(health: Health, before?: Health): Line[][] {
  const parts = [view.summary, view.pools, view.workers, view.tasks, view.tree, view.failures];
  return parts.map((part) => part(health, before));
}

async function watch(
  client: MonitorClient,
  health: Health,
  interval: number,
  show: ReturnType<typeof openScreen>,
): Promise<never> {
  let before: Health | undefined;
  let trouble: Line[] = [];
  let seenAt = new Date();
  for (;;) {
    show(
      [trouble, ...sections(health, before)],
      [[`As of ${seenAt.toLocaleTimeString('en-GB')}. q quits.`, 'dim']],
    );
    await sleep(interval);
    try {
      const latest = await client.health();
      // After a gap it may be another run of the service, and no rate can be told.
      before = trouble.length === 0 ? health : undefined;
      [health, trouble, seenAt] = [latest, [], new Date()];
    } catch (error) {
      if (!(error instanceof NoAnswer)) throw error;
      trouble = [[[`Reconnecting. ${error.message}`, 'red']]];
    }
  }
}
