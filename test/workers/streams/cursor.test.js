import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { gzipSync } from 'node:zlib';
import { streamed } from 'overtree';
import t from 'tap';
import { code, ending, everywhere, ledger, lines, numbers, range, script } from '../../fixtures/streams.js';
import { failure, until } from '../../support/index.js';

t.jobs = 2;

const sups = await everywhere(t);

/** Begins a POST to a new server. `handled` resolves with what `handler` gives or throws. */
async function post(t, handler) {
  const server = createServer().listen(0, '127.0.0.1');
  t.teardown(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const handled = once(server, 'request')
    .then((exchange) => handler(...exchange))
    .catch((error) => error);
  const client = request({ host: '127.0.0.1', port: server.address().port, method: 'POST', agent: false });
  const response = new Promise((resolve) => client.on('response', resolve).on('error', () => {}));
  client.flushHeaders();
  return { client, response, handled };
}

function signalOf(response) {
  const controller = new AbortController();
  response.on('close', () => controller.abort());
  return controller.signal;
}

const TEXT = range(5000)
  .map((n) => `line ${n}\n`)
  .join('');

for (const [place, sup] of Object.entries(sups)) {
  const convert = (incoming, outgoing) => pipeline(sup.stream(lines, streamed(incoming)), outgoing);

  t.test(`${place}: an upload goes through gunzip and readline, and back to its client`, async (t) => {
    const { client, response, handled } = await post(t, convert);
    client.end(gzipSync(TEXT));
    t.ok((await text(await response)) === TEXT.toUpperCase());
    t.equal(await handled, undefined);
  });

  t.test(`${place}: a readline interface is closed with its input, in either direction`, async (t) => {
    const input = new PassThrough();
    input.write('header\nrow\n');
    const peek = async (rows, { first }) => (await first(rows)).value;
    t.equal(await sup.run(script, code(peek, streamed(createInterface({ input })))), 'header');
    await until(() => input.destroyed);

    const { file, has } = ledger(t);
    const give = (file, { createInterface, note, Readable }) => {
      const input = new Readable({
        read() {},
        destroy: (error, done) => (note(file, 'closed'), done(error)),
      });
      input.push('header\nrow\n');
      return createInterface({ input });
    };
    for await (const line of sup.stream(script, code(give, file))) if (line === 'header') break;
    await has('closed');
  });

  t.test(`${place}: a failure in mid-stream breaks the response off`, async (t) => {
    const { client, response, handled } = await post(t, convert);
    const zipped = gzipSync(TEXT);
    client.write(zipped.subarray(0, -20));
    const body = failure(text(await response));
    client.end();
    t.strictSame([(await handled).code, (await body).code], ['Z_BUF_ERROR', 'ECONNRESET']);
  });

  t.test(
    `${place}: a client that leaves while lines go both ways fails the call, and nothing else`,
    async (t) => {
      const { client, response, handled } = await post(t, convert);
      client.write(gzipSync(TEXT).subarray(0, -20));
      await response;
      client.destroy();
      t.match(await handled, { code: /ECONNRESET|ERR_STREAM_/ });
    },
  );

  t.test(`${place}: a client that leaves a download cancels the task`, async (t) => {
    const { file, has } = ledger(t);
    let stream;
    const { client, response } = await post(t, (_, outgoing) =>
      pipeline((stream = sup.stream(numbers, { size: 65_536, file })), outgoing),
    );
    await response;
    client.destroy();
    await has('closed');
    t.equal(stream.status, 'cancelled');
  });

  t.test(`${place}: with a signal, it does so even while the task has nothing to send`, async (t) => {
    const { file, has } = ledger(t);
    const { client, response, handled } = await post(t, async (_, outgoing) => {
      for await (const item of sup.stream(
        ending,
        { count: 1, end: 'wait', file },
        { signal: signalOf(outgoing), grace: '1m' },
      ))
        outgoing.write(`${item}`);
    });
    await response;
    client.destroy();
    await has('aborted: true');
    t.equal((await handled).code, 'ERR_TASK_CANCELLED');
  });

  t.test(`${place}: an upload that is broken off throws in the task's loop`, async (t) => {
    const { file, has } = ledger(t);
    const read = async ({ upload, file }, { note }) => {
      for await (const chunk of upload) note(file, chunk);
    };
    const { client, handled } = await post(t, (incoming) =>
      sup.run(script, code(read, { upload: streamed(incoming), file })),
    );
    client.write('part');
    await has('part');
    client.destroy();
    t.equal((await handled).code, 'ECONNRESET');
  });

  t.test(
    `${place}: the handler can still answer when the task has failed halfway through an upload`,
    async (t) => {
      const refuse = async (upload) => {
        for await (const chunk of upload) throw new Error(`bad ${chunk}`);
      };
      const { client, response } = await post(t, async (incoming, outgoing) => {
        const { message } = await failure(sup.run(script, code(refuse, streamed(incoming))));
        outgoing.writeHead(400).end(message);
      });
      client.write('part');
      const answer = await response;
      t.strictSame([answer.statusCode, await text(answer)], [400, 'bad part']);
    },
  );

  t.test(
    `${place}: a client's response is a source too, whose connection is closed with the call`,
    async (t) => {
      const { response, handled } = await post(
        t,
        (_, outgoing) => (outgoing.write('part'), once(outgoing, 'close')),
      );
      const peek = async (input, { first }) => String((await first(input)).value);
      t.equal(await sup.run(script, code(peek, streamed(await response))), 'part');
      await handled;
    },
  );
}
