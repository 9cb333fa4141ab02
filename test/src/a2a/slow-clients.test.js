import { connect } from 'node:net';
import fc from 'fast-check';
import t from 'tap';
import { Transcript } from '#dist/src/a2a/server/transcript.js';
import { parrot, puppet } from '../../fixtures/a2a/agents.js';
import { ask, askLater, params, serve, stateOf } from '../../fixtures/a2a/sdk-client.js';
import { memoryLogger, until } from '../../support/index.js';

const MIB = 2 ** 20;
const head = (bytes) =>
  `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nA2A-Version: 1.0\r\nContent-Length: ${bytes}\r\n\r\n`;

function request(method, params) {
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
  return head(body.length) + body;
}

/** Sends `text`, and reads nothing. */
function stall(t, { url }, text) {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
  t.teardown(() => void socket.destroy());
  socket.write(text);
  return socket;
}

const drops = ({ lines }) => lines.filter(({ message }) => message.includes('limits.bufferedBytes')).length;

t.test('past bufferedBytes, unfinished requests are dropped, and others are still served', async (t) => {
  const logger = memoryLogger();
  const { server, client } = await serve(t, parrot, { limits: { bufferedBytes: 250_000 } }, { logger });
  const sockets = Array.from({ length: 5 }, () => stall(t, server, head(MIB) + ' '.repeat(100_000)).resume());
  await until(() => sockets.filter((socket) => socket.closed).length >= 3);
  t.equal(drops(logger), 3);
  t.equal(stateOf(await client.sendMessage(ask('Hello'))), 'COMPLETED');
});

for (const method of ['GetTask', 'SubscribeToTask']) {
  t.test(`past bufferedBytes, clients that do not read the answer to ${method} are dropped`, async (t) => {
    const logger = memoryLogger();
    const { agent, runs } = puppet();
    const limits = { answerBytes: 20 * MIB, bufferedBytes: 20 * MIB };
    const { server, client } = await serve(t, agent, { limits }, { logger });
    const { id } = await client.sendMessage(askLater('Hello'));
    // More than the system's own buffers take.
    (await until(() => runs[0])).say('a'.repeat(16 * MIB));
    for (let count = 0; count < 3; count++) stall(t, server, request(method, { id }));
    await until(() => drops(logger) === 2);
    const { artifacts } = await client.getTask({ id });
    t.equal(artifacts[0].parts[0].content.value.length, 16 * MIB, 'one that reads gets all of it');
  });
}

t.test('a client that hangs up on pipelined messages has all their tasks cancelled', async (t) => {
  const { agent, runs } = puppet();
  const { server } = await serve(t, agent);
  const socket = stall(t, server, request('SendMessage', params('Hello')).repeat(3));
  await until(() => runs.length === 3);
  socket.destroy();
  await t.resolves(until(() => runs.every(({ ctx }) => ctx.signal.aborted)));
});

t.test('any part of a transcript is that of its pieces, however many have been joined', async (t) => {
  const pieces = fc.array(fc.string({ maxLength: 3 }), { maxLength: 800, size: 'max' });
  const property = fc.property(pieces, fc.nat(), fc.nat(), (all, a, b) => {
    const whole = all.join('');
    const [start, end] = [a, b].map((at) => at % (whole.length + 1)).sort((x, y) => x - y);
    const transcript = all.reduce((text, piece) => text.add(piece), new Transcript());
    return transcript.slice(start, end) === whole.slice(start, end) && transcript.slice() === whole;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 50 }));
});
