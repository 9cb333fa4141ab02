// Sends a request every 5 ms, whether or not the last has been answered, and prints the latencies.
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { percentile } from './measure.js';

const [WARM_UP, REQUESTS] = [200, 1000];
const pool = new Pool(`http://127.0.0.1:${process.argv[2]}`);

async function ping() {
  const began = performance.now();
  await (await pool.request({ path: '/', method: 'GET' })).body.text();
  return performance.now() - began;
}

const pings = [];
for (; pings.length < WARM_UP + REQUESTS; await sleep(5)) pings.push(ping());
const latencies = (await Promise.all(pings)).slice(WARM_UP);
console.log(JSON.stringify({ p50: percentile(latencies, 0.5), p99: percentile(latencies, 0.99) }));
await pool.close();
