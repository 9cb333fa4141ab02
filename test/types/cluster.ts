import { createSupervisor, defineTask, importTask } from 'overtree';
import { redisPool, serveQueue, type QueueServer } from 'overtree/cluster';

declare const url: string;

const length = defineTask({
  name: 'length',
  module: import.meta.url,
  pool: 'far',
  run: (text: string) => text.length,
});
const sup = await createSupervisor({ pools: { far: redisPool({ url, queue: 'jobs', maxQueue: 10 }) } });
(await sup.run(length, 'four')) satisfies number;

const tasks = [length, importTask<Date, void>('/tasks.js')];
const server: QueueServer = await serveQueue(sup, { url, queue: 'jobs', tasks, concurrency: 4, lease: '5s' });
await server.close({ timeout: '1s' });

redisPool({ url, queue: 'jobs', sentinels: [url], tls: { ca: Buffer.alloc(0), servername: 'redis' } });

// @ts-expect-error: the URL says where to connect
redisPool({ url, queue: 'jobs', tls: { host: 'redis' } });
// @ts-expect-error: there is no default server
redisPool({ queue: 'jobs' });
// @ts-expect-error: a node needs its tasks
await serveQueue(sup, { url, queue: 'jobs' });
// @ts-expect-error: they are a list
await serveQueue(sup, { url, queue: 'jobs', tasks: { length } });
