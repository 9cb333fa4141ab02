import { access, constants, lstat, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { messageOf, toError } from '../../../supervisor/base/errors.js';
import {
  DEFAULT_PROFILE_SECONDS,
  parseSeconds,
  profileFileName,
  SECONDS_EXPECTED,
} from '../../monitor/contract.js';
import { parseCommandLine, printable, UsageError } from '../command.js';
import { CLIENT_FLAGS, CLIENT_USAGE, giveUp, MonitorClient } from '../health/monitor-client.js';

const FLAGS = {
  ...CLIENT_FLAGS,
  seconds: { type: 'string', default: String(DEFAULT_PROFILE_SECONDS) },
  output: { type: 'string' },
} as const;

export const usage = `Usage: overtree profile URL WORKER [--seconds N] [--output FILE] [--token TOKEN] [--timeout TIME]

Records where a worker spends its time, and writes a .cpuprofile file that Chrome's DevTools open.
WORKER is an id that "overtree top" shows, such as thread-1. The monitor at URL needs the option "diagnostics".

  --seconds N       How long to record, at most 60. The timeout is added to it. Default: ${DEFAULT_PROFILE_SECONDS}
  --output FILE     A file that does not exist yet. Default: WORKER-TIME.cpuprofile
${CLIENT_USAGE}

Exits with 1 if the worker cannot be profiled or the file cannot be written, and 3 if the monitor is
unreachable, refuses or has no diagnostics.`;

export async function run(args: string[]): Promise<number> {
  const { flags, operands } = parseCommandLine(args, FLAGS, ['URL', 'WORKER']);
  const [url, worker] = operands;
  const seconds = parseSeconds(flags.seconds);
  if (seconds === undefined)
    throw new UsageError(`--seconds must be ${SECONDS_EXPECTED}; got "${flags.seconds}".`);
  if (flags.output === '') throw new UsageError('--output must name a file.');
  const client = new MonitorClient(url, flags);
  const file = resolve(flags.output ?? profileFileName(worker, new Date()));
  await checkWritable(file);

  if (process.stderr.isTTY) console.error(printable(`Profiling ${worker} for ${seconds}s…`));
  return client.profile(worker, flags.seconds).then(async (profile) => {
    await writeFile(file, profile, { flag: 'wx' }).catch((error) => Promise.reject(unwritable(file, error)));
    console.log(printable(`Wrote ${file}`));
    return 0;
  }, giveUp);
}

/** Fails before the recording, as what it would have caught may be over by the second try. */
async function checkWritable(file: string): Promise<void> {
  try {
    await access(dirname(file), constants.W_OK);
    await lstat(file);
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' && syscall === 'lstat') return;
    throw unwritable(file, error);
  }
  throw new Error(`${file} already exists. Remove it, or name another file with --output.`);
}

function unwritable(file: string, cause: unknown): Error {
  return new Error(`Cannot write ${file}: ${messageOf(toError(cause))}. Name another file with --output.`, {
    cause,
  });
}
