import { connect } from 'node:net';
import { monitorHandler } from 'overtree/monitor';
import t from 'tap';
import {
  get,
  inline,
  metric,
  monitored,
  openStream,
  serve,
  service,
} from '../../fixtures/monitor/support.js';
import { memoryLogger, start, until } from '../../support/index.js';

/** Asks `times` on one connection, and reads nothing. */
function stall(t, port, path, times) {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  t.teardown(() => void socket.destroy());
  socket.write(`GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`.repeat(times));
  return socket;
}

t.test('requests that come together share one snapshot', async (t) => {
  // Snapshots of so many children would differ in their uptime.
  const sup = await start(t, { children: Array.from({ length: 500 }, (_, index) => service(`c${index}`)) });
  const monitor = monitorHandler(sup);
  const waiting = [];
  const { url } = await serve(t, (...exchange) => {
    if (waiting.push(exchange) === 10) for (const each of waiting) monitor(...each);
  });
  const replies = await Promise.all(Array.from({ length: 10 }, () => get(`${url}/health`)));
  t.equal(new Set(replies.map(({ body }) => body)).size, 1);
});

t.test('a client that leaves too many answers unread is dropped', async (t) => {
  const logger = memoryLogger();
  const children = Array.from({ length: 500 }, (_, index) => service(String(index).padEnd(1000, 'x')));
  const { url, port } = await monitored(t, { logger, children });
  stall(t, port, '/health', 200);
  await until(() => logger.lines.some(({ message }) => message.includes('dropped its slowest client')));
  t.equal(JSON.parse((await get(`${url}/health`)).body).tree.length, 500);
});

t.test('pipelined streams give up their places when their client leaves', async (t) => {
  const { url, port } = await monitored(t);
  const socket = stall(t, port, '/events', 20);
  await until(async () => (await metric(url, 'event_clients')) === 20);
  socket.destroy();
  await t.resolves(until(async () => (await metric(url, 'event_clients')) === 0));
});

t.test('a stream goes on when another of the same types closes', async (t) => {
  const { sup, url } = await monitored(t);
  const first = await openStream(t, `${url}/events?types=task.end`);
  const second = await openStream(t, `${url}/events?types=task.end`);
  first.response.destroy();
  await until(async () => (await metric(url, 'event_clients')) === 1);
  await sup.run(inline('ping'));
  t.has(await second.read().arrival('task.end'), { execution: { name: 'ping' } });
});
