// An HTTP service in one tree: a file, an actor, a polling task and the server.
// Run it, then: curl localhost:PORT/quote
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { createServer } from 'node:http';
import { devNull } from 'node:os';
import { createSupervisor } from 'overtree';
import { pollPrices, priceIndex, signQuote } from './parts.js';

async function quote(ctx) {
  const price = await ctx.actor('index').lookUp('tea');
  const signature = await ctx.run(signQuote, { price });
  await ctx.get('journal').write(`${price} ${signature}\n`);
  return { price, signature };
}

async function listen(ctx) {
  const server = createServer(async (request, response) => {
    const answer = request.url === '/health' ? Promise.resolve(sup.health()) : quote(ctx);
    const [status, body] = await answer.then(
      (value) => [200, value],
      (error) => [503, { error: error.code }],
    );
    // Once the service is stopping, each connection gets its answer and no more.
    response.writeHead(status, {
      'content-type': 'application/json',
      ...(ctx.signal.aborted && { connection: 'close' }),
    });
    response.end(JSON.stringify(body));
  });
  await once(server.listen(Number(process.env.PORT ?? 0), '127.0.0.1'), 'listening');
  server.on('error', ctx.exit);
  return server;
}

const sup = await createSupervisor({
  name: 'quotes',
  children: [
    { id: 'journal', start: () => open(process.env.JOURNAL ?? devNull, 'a'), stop: (file) => file.close() },
    { id: 'index', actor: priceIndex },
    { id: 'poller', task: pollPrices, input: 100, backoff: true },
    {
      id: 'http',
      intake: true,
      shutdown: '20s',
      start: listen,
      stop: (server) => once(server.close(), 'close'),
    },
  ],
});

for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => sup.stop());
console.log(`Listening on http://127.0.0.1:${sup.get('http').address().port}`);
await sup.done;
