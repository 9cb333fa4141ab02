// Counts primes on two nodes, and kills one of them halfway through a task.
//
//     node examples/cluster/main.js [REDIS_URL]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { createSupervisor } from 'overtree';
import { redisPool } from 'overtree/cluster';
import { startRedis } from './redis-server.js';
import { countPrimes } from './tasks.js';

const MANIFEST = new URL(import.meta.resolve('overtree/package.json'));
const CLI = fileURLToPath(new URL(JSON.parse(readFileSync(MANIFEST)).bin.overtree, MANIFEST));
const TASKS = fileURLToPath(new URL('tasks.js', import.meta.url));
const STEP = 500_000;
const queue = `primes-${process.pid}`;

let [url] = process.argv.slice(2);
let redis;
if (!url) {
  redis = await startRedis().catch((error) => {
    if (error.code !== 'ENOENT') throw error;
    console.log('This example needs redis-server, which is not installed. Install it, or pass a Redis URL.');
    process.exit(0);
  });
  url = redis.url;
  console.log(`Started a redis-server of its own at ${url}.`);
}

/** On a real cluster, this is the command that each machine runs. */
async function startNode() {
  const args = [CLI, 'worker', '--queue', queue, '--concurrency', '1', '--lease', '2s', TASKS];
  const env = { ...process.env, OVERTREE_REDIS_URL: url };
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  process.on('exit', () => child.kill('SIGKILL'));
  const closed = once(child, 'close');
  const [line] = await Promise.race([once(child.stdout, 'data'), closed]);
  if (child.exitCode !== null) process.exit(1);
  console.log(String(line).trim());
  return { child, closed };
}

const nodes = await Promise.all([startNode(), startNode()]);
const sup = await createSupervisor({ logger: false, pools: { far: redisPool({ url, queue }) } });

let started = 0;
sup.on('task.event', ({ data: { pid } }) => {
  if (++started !== 4) return;
  console.log(`Killing the node with pid ${pid}, mid-task.`);
  nodes.find(({ child }) => child.pid === pid)?.child.kill('SIGKILL');
});
sup.on('task.retry', ({ error }) => console.log(`Retrying: ${error.message}`));

const ranges = Array.from({ length: 8 }, (_, index) => ({ from: index * STEP, to: (index + 1) * STEP }));
let total = 0;
for await (const { input, value, attempts } of sup.map(countPrimes, ranges, {
  ordered: false,
  failFast: true,
})) {
  console.log(`${input.from} to ${input.to}: ${value.primes} primes (pid ${value.pid}, attempt ${attempts})`);
  total += value.primes;
}
console.log(`There are ${total} primes below ${ranges.length * STEP}.`);

await sup.stop();
for (const { child } of nodes) child.kill('SIGTERM');
await Promise.all(nodes.map(({ closed }) => closed));
await redis?.stop();
