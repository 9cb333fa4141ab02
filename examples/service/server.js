// A document service for many tenants. It has no authentication, so it listens on loopback only.
//
//   PORT=8080 DATA=./data node server.js
//   curl --data-binary @notes.txt 127.0.0.1:8080/acme/notes    appends to the document "notes" of the tenant "acme"
//   curl 127.0.0.1:8080/acme/notes                             exports it as HTML
//   curl 127.0.0.1:8080/health
//   kill -HUP PID                                              reloads tasks.js
//   kill PID                                                   finishes the requests, saves the documents and exits
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { createServer } from 'node:http';
import { createSupervisor, streamed } from 'overtree';
import { document, Refusal } from './document.js';
import { exportHtml, upload } from './tasks.js';

/** Ids become part of a file's name, so they hold no dot, slash or escape. */
const DOCUMENT_URL = /^\/([a-z0-9-]{1,64})\/([a-z0-9-]{1,64})$/;

async function route(ctx, request, response, signal) {
  if (request.url === '/health') return answer(ctx, response, 200, sup.health());
  const [, tenant, id] = DOCUMENT_URL.exec(request.url) ?? [];
  if (!id) throw new Refusal(404, 'The path must be /TENANT/DOCUMENT, in a-z, 0-9 and "-".');
  if (request.method === 'POST')
    return answer(
      ctx,
      response,
      200,
      await ctx.run(upload, { tenant, id, body: streamed(request) }, { signal }),
    );
  if (request.method !== 'GET') throw new Refusal(405, 'Use GET or POST.');

  for await (const html of ctx.stream(exportHtml, { tenant, id }, { signal })) {
    // Until the first item has come, a failure can still have a status of its own.
    if (!response.headersSent) begin(ctx, response, 200, 'text/html; charset=utf-8');
    if (!response.write(html)) await once(response, 'drain', { signal });
  }
  response.end();
}

function begin(ctx, response, status, type) {
  // The connection ends with this answer if the service is stopping, or if the rest of an upload is not wanted.
  const last = ctx.signal.aborted || status === 413;
  response.writeHead(status, { 'content-type': type, ...(last && { connection: 'close' }) });
}

function answer(ctx, response, status, body) {
  begin(ctx, response, status, 'application/json');
  response.end(JSON.stringify(body));
}

function fail(ctx, response, error) {
  // Half an export must not look like a whole one.
  if (response.headersSent) response.destroy();
  else if (error instanceof Refusal) answer(ctx, response, error.status, { error: error.message });
  else answer(ctx, response, error.limit === 'perKey.maxQueue' ? 429 : 503, { error: error.code });
}

async function listen(ctx) {
  const server = createServer((request, response) => {
    const left = new AbortController();
    response.on('close', () => left.abort());
    route(ctx, request, response, left.signal).catch((error) => fail(ctx, response, error));
  });
  await once(server.listen(Number(process.env.PORT ?? 0), '127.0.0.1'), 'listening');
  server.on('error', ctx.exit);
  return server;
}

const folder = process.env.DATA ?? 'data';
await mkdir(folder, { recursive: true });

const sup = await createSupervisor({
  name: 'documents',
  // Slow clients share workers. Idle workers stay, as they have the last good code if that on disk is broken.
  pools: {
    documents: { isolation: 'thread', size: 2, concurrency: 64, idleTimeout: Infinity, maxQueue: 1000 },
  },
  // They stop in reverse, so the documents are saved after the last request.
  children: [
    {
      id: 'documents',
      actor: document,
      args: { folder },
      keyed: { workers: 2, idleTimeout: '30s', maxActive: 200 },
    },
    {
      id: 'http',
      intake: true,
      shutdown: '15s',
      start: listen,
      stop: (server) => once(server.close(), 'close'),
    },
  ],
});

process.on('SIGHUP', () =>
  sup
    .pool('documents')
    .reload()
    .then(
      () => console.log('Reloaded.'),
      (error) => console.log(error.message),
    ),
);
for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => sup.stop());
console.log(`Listening on http://127.0.0.1:${sup.get('http').address().port}`);
await sup.done;
