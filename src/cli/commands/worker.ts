import { deferred } from '../../../supervisor/base/deferred.js';
import { duration } from '../../../supervisor/base/duration.js';
import { SupervisorError } from '../../../supervisor/base/errors.js';
import { integer, oneOf, type Rule } from '../../../supervisor/base/options.js';
import { serveQueue } from '../../cluster/index.js';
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
  --drain DURATION   How long jobs have to finish after a signal. Default 25s`;

const TEXT = { type: 'string' } as const;
const FLAGS = { redis: TEXT, queue: TEXT, concurrency: TEXT, isolation: TEXT, lease: TEXT, drain: TEXT };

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

  const tasks = await importTasks(operands[0]);
  const pools = { thread: { size: concurrency }, process: { size: concurrency } };
  const sup = await createSupervisor({ pools, defaults: { isolation } });
  try {
    const starting = serveQueue(sup, { url, queue, tasks, concurrency, lease });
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
