import { parseCommandLine, printable } from '../command.js';
import * as view from '../health/view.js';
import { CLIENT_FLAGS, CLIENT_USAGE, giveUp, MonitorClient } from '../health/monitor-client.js';
import { paint, stack } from '../health/table.js';

const EXIT_CODES = { ok: 0, degraded: 1, down: 2 };

export const usage = `Usage: overtree health URL [--json] [--token TOKEN] [--timeout TIME]

Prints the health of the supervisor whose monitor is at URL.

  --json            Print the whole snapshot as JSON
${CLIENT_USAGE}

Exits with 0 if it is ok, 1 if degraded, 2 if down, and 3 if the monitor is unreachable or refuses.
Warnings do not change the exit code.`;

export async function run(args: string[]): Promise<number> {
  const { flags, operands } = parseCommandLine(args, { ...CLIENT_FLAGS, json: { type: 'boolean' } }, ['URL']);
  return new MonitorClient(operands[0], flags).health().then((health) => {
    if (flags.json) {
      // What JSON leaves unescaped and a terminal would obey becomes a \u escape, which is still the same JSON.
      console.log(printable(JSON.stringify(health, undefined, 2), { multiline: true }));
    } else {
      const lines = stack([
        view.summary(health),
        view.pools(health),
        view.tree(health),
        view.failures(health),
      ]);
      console.log(lines.map((line) => paint(line)).join('\n'));
    }
    return EXIT_CODES[health.status];
  }, giveUp);
}
