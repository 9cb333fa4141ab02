// One of scale.js's measurements. It prints its figures as JSON.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { createSupervisor, transfer } from 'overtree';
import { keyedActors, keyedRate, quietKey } from './keys.js';
import { cancelMany, restartMany } from './many.js';
import { inFreshProcess, median } from './measure.js';
import tasks, { bounce } from './overtree-tasks.js';
import { openPool } from './pools.js';
import { reloadUnderLoad } from './reloads.js';
import { streamBulk, streamSpeed } from './streams.js';
import { crunch } from './work.js';

async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

const PROBES = {
  cancel: cancelMany,
  restart: restartMany,
  streamBulk,
  streamSpeed,
  quietKey,
  keyedRate,
  keyedActors,
  reloadUnderLoad,

  async http(way, roundsPerMs) {
    const rounds = 20 * roundsPerMs;
    const pool = way === 'piscina' || way === 'overtree' ? await openPool(way, 'thread') : undefined;
    const heavy = pool ? () => pool.run('crunch', rounds) : () => nextTurn().then(() => crunch(rounds));
    const server = createServer((_, response) => response.end('ok'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    let done = 0;
    const keepBusy = async () => {
      for (; way !== 'none'; done++) await heavy();
    };
    for (let i = 0; i < (pool ? 4 : 1); i++) void keepBusy();
    const began = performance.now();
    const latency = await inFreshProcess(join(import.meta.dirname, 'pinger.js'), [server.address().port]);
    return { ...latency, perSecond: (1000 * done) / (performance.now() - began) };
  },

  async bulk(isolation, how) {
    const sup = await createSupervisor({ defaults: { isolation } });
    let bytes = new Uint8Array(64 * 2 ** 20).fill(1);
    const trip = async () =>
      (bytes = await (how === 'move'
        ? sup.run(bounce, transfer(bytes, [bytes.buffer]))
        : sup.run(tasks.echo, bytes)));
    const timings = [];
    for (let i = 0; i < 7; i++) timings.push(await timed(trip));
    return { ms: median(timings) };
  },

  async idle() {
    const sup = await createSupervisor({ pools: { thread: { min: 2 }, process: { min: 2, memoryMb: 500 } } });
    for (const isolation of ['thread', 'process'])
      await sup.map(tasks.echo, Array(1000).keys(), { isolation }).toArray();
    const pids = sup.health().pools[1].workers.map(({ pid }) => pid);
    const childMs = () =>
      pids.reduce(
        (sum, pid) =>
          sum +
          10 *
            readFileSync(`/proc/${pid}/stat`, 'utf8')
              .split(' ')
              .slice(13, 15)
              .reduce((a, b) => a + Number(b), 0),
        0,
      );
    // V8 tidies its heaps once, some seconds after the last work.
    await sleep(12_000);
    const [host, children] = [process.cpuUsage(), childMs()];
    await sleep(5000);
    const { user, system } = process.cpuUsage(host);
    return { host: (user + system) / 1000, children: childMs() - children };
  },

  async queue(count) {
    const sup = await createSupervisor({
      pools: { thread: { size: 2, min: 2 } },
      defaults: { isolation: 'thread', timeout: '30s' },
    });
    const ignore = () => {};
    const submit = (options) =>
      Array.from({ length: count }, (_, a) => sup.run(tasks.add, { a, b: 1 }, options));
    const heap = () => (globalThis.gc(), process.memoryUsage().heapUsed);
    await sup.map(tasks.add, Array(20_000).fill({ a: 1, b: 1 })).toArray();

    const empty = heap();
    const began = performance.now();
    let calls = submit();
    const submitMs = performance.now() - began;
    const bytes = (heap() - empty) / count;
    const runMs = await timed(() => Promise.all(calls));

    const controller = new AbortController();
    const settled = Promise.all(
      (calls = submit({ signal: controller.signal })).map((call) => call.catch(ignore)),
    );
    const cancelMs = await timed(() => (controller.abort(), settled));
    const each = (ms) => (1000 * ms) / count;
    return { bytes, submit: each(submitMs), run: each(runMs), cancel: each(cancelMs) };
  },
};

const [probe, ...args] = process.argv.slice(2);
console.log(
  JSON.stringify(await PROBES[probe](...args.map((arg) => (/^\d+$/.test(arg) ? Number(arg) : arg)))),
);
process.exit();
