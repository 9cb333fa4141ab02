import { readFileSync } from 'node:fs';
import { deferred } from '../../../supervisor/base/deferred.js';
import { duration } from '../../../supervisor/base/duration.js';
import { SupervisorError, toError } from '../../../supervisor/base/errors.js';
import { integer, oneOf, type Rule } from '../../../supervisor/base/options.js';
import { serveQueue, type ServeQueueOptions } from '../../cluster/index.js';
import { createSupervisor } from '../../index.js';
import { withoutRedisUrls } from '../../shared/redact.js';
import { parseCommandLine, printable, UsageError } from '../command.js';
import { importTasks } from '../tasks-module.js';

export const usage = `Usage: overtree worker --redis URL --queue NAME MODULE

Runs the tasks that MODULE exports for the callers of a Redis queue. On SIGTERM or SIGINT it takes no more
jobs, finishes those that it has and exits. A second signal cancels them.

  --redis URL        redis:// or rediss://. Default: $OVERTREE_REDIS_URL, which keeps a password out of "ps"
  --queue NAME       The queue that the callers' redisPool() names
  --concurrency N    Jobs at once, each on a worker of its own. Default: the number of CPUs
  --isolation PLACE  "thread" or "process", for tasks that name no place. Default: as classified, but never inline
  --lease DURATION   How long it may be out of touch before its jobs count as crashed. Default 10s
  --drain DURATION   How long jobs have to finish after a signal. Default 25s
  --sentinels URLS   Sentinels, with commas between them. The host of --redis is then the primary's name.
                     Default: $OVERTREE_REDIS_SENTINELS
  --tls-ca FILE      For rediss://: the authorities to trust, in place of Node's own
  --tls-cert FILE    A client certificate, with --tls-key FILE
  --tls-name NAME    The server name to send and to check. Default: the host of --redis`;

const TEXT = { type: 'string' } as const;
const FLAGS = {
  redis: TEXT,
  queue: TEXT,
  concurrency: TEXT,
  isolation: TEXT,
  lease: TEXT,
  drain: TEXT,
  sentinels: TEXT,
  'tls-ca': TEXT,
  'tls-cert': TEXT,
  'tls-key': TEXT,
  'tls-name': TEXT,
};

export async function run(args: string[]): Promise<number> {
  try {
    await serve(args);
    return 0;
  } catch (error) {
    const isMisuse = error instanceof SupervisorError && error.code === 'ERR_INVALID_OPTION';
    // A URL given without its flag would be quoted, password and all.
    throw isMisuse || error instanceof UsageError ? new UsageError(withoutRedisUrls(error.message)) : error;
  }
}

async function serve(args: string[]): Promise<void> {
  const { flags, operands } = parseCommandLine(args, FLAGS, ['MODULE']);
  const { redis: url = process.env.OVERTREE_REDIS_URL, queue } = flags;
  if (!url) throw new UsageError('Missing --redis URL.');
  if (!queue) throw new UsageError('Missing --queue NAME.');
  if (withoutRedisUrls(operands[0]) !== operands[0])
    throw new UsageError('MODULE is a file, not a Redis URL.');
  const flag = <T>(name: keyof typeof FLAGS, rule: Rule<T>): T | undefined => {
    const text = flags[name];
    return text === undefined ? undefined : rule(/^\d+$/.test(text) ? Number(text) : text, `--${name}`);
  };
  const concurrency = flag('concurrency', integer(1));
  const isolation = flag('isolation', oneOf('thread', 'process'));
  const lease = flag('lease', duration);
  const timeout = flag('drain', duration);
  const sentinels = (flags.sentinels ?? process.env.OVERTREE_REDIS_SENTINELS)?.match(/[^\s,]+/g) ?? undefined;
  const tls = tlsOf(flags);

  const tasks = await importTasks(operands[0]);
  const pools = { thread: { size: concurrency }, process: { size: concurrency } };
  const sup = await createSupervisor({ pools, defaults: { isolation } });
  try {
    const starting = serveQueue(sup, { url, queue, sentinels, tls, tasks, concurrency, lease });
    const signals = [deferred(), deferred()] as const;
    const unheard = [...signals];
    for (const name of ['SIGTERM', 'SIGINT']) process.on(name, () => unheard.shift()?.resolve());

    const server = await starting;
    const names = tasks.map(({ name }) => name).join(', ');
    console.log(printable(`Node ${server.id} is serving queue "${queue}": ${names}`));
    await signals[0].promise;
    const closing = server.close({ timeout });
    console.log('Draining. Signal again to cancel the jobs that are left.');
    void signals[1].promise.then(() => server.close({ timeout: 0 }));
    await closing;
  } finally {
    await sup.stop({ timeout: '5s' });
  }
}

function tlsOf(flags: Partial<Record<keyof typeof FLAGS, string>>): ServeQueueOptions['tls'] {
  const read = (name: keyof typeof FLAGS): Buffer | undefined => {
    const file = flags[name];
    try {
      return file === undefined ? undefined : readFileSync(file);
    } catch (error) {
      // The message would quote the argument, which may be a key given in place of its file.
      const { code }: NodeJS.ErrnoException = toError(error);
      throw new UsageError(`The file of --${name} cannot be read: ${code}.`);
    }
  };
  const tls = {
    ca: read('tls-ca'),
    cert: read('tls-cert'),
    key: read('tls-key'),
    servername: flags['tls-name'],
  };
  return Object.values(tls).some((value) => value !== undefined) ? tls : undefined;
}
