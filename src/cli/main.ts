#!/usr/bin/env node
import { createRequire } from 'node:module';
import { setImmediate } from 'node:timers/promises';
import { ignore } from '../../supervisor/base/deferred.js';
import { messageOf, toError } from '../../supervisor/base/errors.js';
import { suggest } from '../../supervisor/base/options.js';
import { printable, USAGE_EXIT_CODE, UsageError, type Command } from './command.js';

/** Each is loaded only when it is used, as some need optional peers. */
const COMMANDS: Record<string, { summary: string; load(): Promise<Command> }> = {
  top: { summary: 'Watch a supervisor live', load: () => import('./commands/top.js') },
  health: {
    summary: "Print a supervisor's health; the exit code follows its status",
    load: () => import('./commands/health.js'),
  },
  stack: { summary: 'Print where in the code workers are', load: () => import('./commands/stack.js') },
  profile: { summary: "Record a worker's CPU profile", load: () => import('./commands/profile.js') },
  run: { summary: 'Run a workflow file', load: () => import('./commands/run.js') },
  runs: {
    summary: 'List, inspect and steer the runs in a journal',
    load: () => import('./commands/runs.js'),
  },
  check: { summary: 'Check a workflow file without running it', load: () => import('./commands/check.js') },
  worker: { summary: 'Serve tasks from a Redis queue', load: () => import('./commands/worker.js') },
};

const HELP = `Usage: overtree COMMAND [ARGUMENTS]

${Object.entries(COMMANDS)
  .map(([name, { summary }]) => `  ${name.padEnd(8)} ${summary}`)
  .join('\n')}

  --help, -h      Show this, or after a command, its own help
  --version, -v   Show the version`;

async function main([name, ...args]: string[]): Promise<number> {
  const print = (text: string): number => (console.log(text), 0);
  if (name === undefined) throw new UsageError(`Missing COMMAND.\n\n${HELP}`);
  if (name === '--help' || name === '-h' || name === 'help') return print(HELP);
  if (name === '--version' || name === '-v') {
    return print((createRequire(import.meta.url)('../../../package.json') as { version: string }).version);
  }
  if (!Object.hasOwn(COMMANDS, name))
    throw new UsageError(`Unknown command "${name}". ${suggest(name, Object.keys(COMMANDS))}`);

  const command = await COMMANDS[name]!.load();
  if (args.includes('--help') || args.includes('-h')) return print(command.usage);
  try {
    return await command.run(args);
  } catch (error) {
    throw error instanceof UsageError
      ? new UsageError(`${error.message} See "overtree ${name} --help".`)
      : error;
  }
}

/** Resolves when all has been written, or the stream has reported why not. */
async function flush(stream: NodeJS.WriteStream): Promise<void> {
  await new Promise((resolve) => stream.write('', resolve));
  await setImmediate();
}

// A reader such as `head` may leave before the output ends. That stops no work, and changes no exit code.
let unwritten: Error | undefined;
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') unwritten ??= error;
});
// There is nowhere left to report this.
process.stderr.on('error', ignore);

function report(error: unknown): number {
  const message = messageOf(toError(error));
  const mistyped = error instanceof UsageError;
  // A mistyped argument is quoted, and may be a URL with a password in it.
  console.error(
    `overtree: ${printable(mistyped ? message.replace(/:\S*@/g, ':…@') : message, { multiline: true })}`,
  );
  return mistyped ? USAGE_EXIT_CODE : 1;
}

/** A task module may have left a timer or a socket open. The command is over once its output has been written. */
async function exit(code: number): Promise<void> {
  process.exitCode = code;
  await flush(process.stdout);
  if (unwritten) {
    console.error(`overtree: Standard output could not be written: ${unwritten.message}`);
    process.exitCode ||= 1;
  }
  await flush(process.stderr);
  // Not at once: on Node 26, process.exit() can hang while V8 is still compiling in the background.
  setTimeout(() => process.exit(), 100).unref();
}

// A command that waits for what can never come must not end as if it had succeeded.
process.exitCode = 1;
void main(process.argv.slice(2)).catch(report).then(exit);
