// The memory and speed of streams, for probe.js.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createSupervisor, streamed } from 'overtree';
import { inFreshProcess, median } from './measure.js';
import { CHUNK, countBytes, produce, produceWeb } from './service-tasks.js';

/** The reader's pace, which is well below what the writer could do. */
const BYTES_PER_SECOND = 150e6;

/** How far the host's resident memory, its threads included, rises above what it was after a first request of one chunk. */
export async function streamBulk(direction, isolation) {
  const sup = await createSupervisor({ defaults: { isolation } });
  let count = 1;
  const server = createServer(async (request, response) => {
    if (direction === 'down') return pipeline(sup.stream(produce, { kind: 'chunks', count }), response);
    response.end(
      String(await sup.run(countBytes, { upload: streamed(request), bytesPerSecond: BYTES_PER_SECOND })),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const send = async () => {
    const args = [direction, server.address().port, count, BYTES_PER_SECOND];
    const bytes = await inFreshProcess(join(import.meta.dirname, 'slow-client.js'), args);
    if (bytes !== count * CHUNK) throw new Error(`${bytes} of ${count * CHUNK} bytes arrived.`);
  };
  await send();

  const before = process.memoryUsage.rss();
  const began = performance.now();
  count = 2 ** 31 / CHUNK;
  await send();
  const seconds = (performance.now() - began) / 1000;
  return { growth: (1024 * process.resourceUsage().maxRSS - before) / 2 ** 20, seconds };
}

/** Items a second, by turns with a web stream that a task on a thread has returned through `transfer()`. */
export async function streamSpeed(kind, isolation) {
  const sup = await createSupervisor();
  const rate = async (open, count) => {
    const began = performance.now();
    let read = 0;
    for await (const item of await open({ kind, count })) read += Number(item !== undefined);
    if (read !== count) throw new Error(`${read} of ${count} items arrived.`);
    return (1000 * count) / (performance.now() - began);
  };
  const rounds = [];
  for (let round = 0; round < 5; round++) {
    const web = await rate(
      (order) => sup.run(produceWeb, order, { isolation: 'thread' }),
      kind === 'chunks' ? 4000 : 20_000,
    );
    const ours = await rate(
      (order) => sup.stream(produce, order, { isolation }),
      kind === 'chunks' ? 4000 : 200_000,
    );
    rounds.push({ web, ours });
  }
  const [web, ours] = ['web', 'ours'].map((way) => median(rounds.map((round) => round[way])));
  return { web, ours, ratio: ours / web };
}
