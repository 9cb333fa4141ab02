// A service whose orders outlive it. They are kept in orders.db, in the current folder.
//
//     PUT  /orders/ID            { "customer": "ada@example.com", "items": [{ "name": "tea", "price": 4 }] }
//     POST /orders/ID/approval   { "approved": true }
//     GET  /orders/ID            its status, and its result or error once it has ended
//
// It listens on loopback, and asks nobody who they are. Put your own authentication in front of it.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { createSupervisor } from 'overtree';
import { sqliteJournal } from 'overtree/journal';
import { fulfil } from './tasks.js';

const HTTP_STATUSES = {
  ERR_RUN_NOT_FOUND: 404,
  ERR_RUN_CONFLICT: 409,
  ERR_RUN_STATUS: 409,
  ERR_STOPPED: 503,
};

// This also resumes the orders that an earlier process left unfinished.
const sup = await createSupervisor({
  name: 'orders',
  journal: sqliteJournal({ path: 'orders.db', tasks: [fulfil] }),
});

async function answer(request) {
  const [, runId, action = ''] = /^\/orders\/([\w-]{1,64})(\/approval)?$/.exec(request.url) ?? [];
  switch (runId && `${request.method} ${action}`.trim()) {
    case 'PUT': {
      // The same id gives the same run, so a client may safely send its order twice.
      const { status } = await sup.runs.start(fulfil, await json(request), { runId });
      return [202, { status }];
    }
    case 'POST /approval': {
      const { approved } = await json(request);
      if (typeof approved !== 'boolean') return [400, { error: '"approved" must be true or false.' }];
      await sup.runs.signal(runId, 'approval', { approved });
      return [202, {}];
    }
    case 'GET': {
      const run = await sup.runs.get(runId);
      if (!run) return [404, { error: 'There is no such order.' }];
      const { status } = run;
      if (['queued', 'running', 'waiting'].includes(status)) return [200, { status }];
      const { value, error } = await run.outcome;
      return [200, { status, result: value, error: error?.message }];
    }
    default:
      return [404, { error: 'There is no such route.' }];
  }
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => [
    error instanceof SyntaxError ? 400 : (HTTP_STATUSES[error.code] ?? 500),
    { error: error.message },
  ]);
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
});
await once(server.listen(process.env.PORT ?? 3000, '127.0.0.1'), 'listening');
console.log(`Listening on http://127.0.0.1:${server.address().port}`);

// A supervisor with a journal keeps the process alive until it is stopped.
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, async () => {
    server.close();
    await sup.stop();
  });
}
