import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { settlesWithin } from '../../../supervisor/base/wait.js';
import { log } from '../../extension.js';
import { HttpBuffers } from '../../shared/http-buffers.js';
import { whenClosed } from '../../shared/http-closed.js';
import { listen } from '../../shared/http-guard.js';
import type { Supervisor } from '../../index.js';
import { routes } from './routes.js';
import { Runs } from './runs.js';
import type { ServableAgent, Settings } from './settings.js';

/** For a whole request to arrive. */
const REQUEST_MS = 30_000;
/** At the close, for clients to take the last of their answers. */
const FAREWELL_MS = 1000;
/** Connections beyond those that wait on a task, so that a full server still hears a cancel. */
const SPARE_CONNECTIONS = 1000;

export async function startServer(
  sup: Supervisor,
  agent: ServableAgent,
  settings: Settings,
): Promise<{ url: string; stop: (timeout: number) => Promise<void> }> {
  const runs = new Runs(sup, agent, settings);
  const { bufferedBytes } = settings.limits;
  const buffers = new HttpBuffers(bufferedBytes, () =>
    log(sup, {
      level: 'warn',
      fields: {},
      message: `The A2A server of agent "${agent.name}" dropped its slowest client, as over ${bufferedBytes} bytes were waiting. Raise limits.bufferedBytes if it needs more.`,
    }),
  );
  const server = createServer({ requestTimeout: REQUEST_MS }, routes(agent, runs, buffers, settings));
  server.maxConnections = settings.limits.running + settings.limits.streams + SPARE_CONNECTIONS;
  const unfinished = new Set<ServerResponse>();
  server.on('request', (_, response) => {
    unfinished.add(response);
    whenClosed(response, () => unfinished.delete(response));
  });

  const url = await listen('serveAgent()', server, settings);
  // Failing to accept one connection, say for want of descriptors, must not end the host.
  server.on('error', (err) =>
    log(sup, {
      level: 'error',
      fields: { err },
      message: `The A2A server of agent "${agent.name}" had an error.`,
    }),
  );

  async function hangUp(): Promise<void> {
    await settlesWithin(Promise.all([...unfinished].map((response) => once(response, 'close'))), FAREWELL_MS);
    const closed = once(server.close(), 'close');
    server.closeAllConnections();
    await closed;
  }

  let hangingUp: Promise<void> | undefined;
  return {
    url,
    async stop(timeout) {
      // It listens until the tasks have ended, so that clients can still ask after them.
      await runs.close(timeout);
      await (hangingUp ??= hangUp());
    },
  };
}
