/** The MCP servers of one supervisor. They live on its thread, and workers reach them through these two tasks. */
import { ignore } from '../../../../supervisor/base/deferred.js';
import { messageOf, SupervisorError, toError } from '../../../../supervisor/base/errors.js';
import { defineTaskWith, storage } from '../../../extension.js';
import type { TaskContext } from '../../../index.js';
import { unlessAborted } from '../../abort.js';
import { redact } from '../../secrets.js';
import { McpConnection, LONGEST_TIMER, textOf, type ServerAddress } from './connection.js';

export interface ListedTool {
  readonly name: string;
  readonly description: string | undefined;
  readonly inputSchema: Record<string, unknown>;
}

const KEY = Symbol.for('overtree.mcp');

function connectionTo(server: ServerAddress, ctx: TaskContext): McpConnection {
  const closeAll = (all: Map<string, McpConnection>): Promise<unknown> =>
    Promise.all([...all.values()].map((each) => each.close()));
  const connections = storage(ctx, KEY, () => new Map<string, McpConnection>(), closeAll);
  const key = JSON.stringify(server.where);
  // One that has died, or would not start, is replaced by the next call that needs it.
  if (!connections.has(key)) connections.set(key, new McpConnection(server, () => connections.delete(key)));
  return connections.get(key)!;
}

/** The client's errors may hold the server's arguments and environment, so only their words are passed on. */
async function withClient<T>(
  server: ServerAddress,
  ctx: TaskContext,
  work: (client: Awaited<McpConnection['client']>) => Promise<T>,
): Promise<T> {
  const { label, where } = server;
  const connection = connectionTo(server, ctx);
  try {
    return await work(await unlessAborted(ctx.signal, connection.client));
  } catch (thrown) {
    // An aborted call rejects with an error of the client's own.
    ctx.throwIfCancelled();
    if (thrown instanceof SupervisorError) throw thrown;
    connection.suspect(thrown).catch(ignore);
    const secrets = Object.values(('url' in where ? where.headers : where.env) ?? {});
    throw new SupervisorError('ERR_MCP', `${label} failed: ${redact(messageOf(toError(thrown)), secrets)}`);
  }
}

const onHost = defineTaskWith({ hidden: true });

export const listTools = onHost({
  name: 'mcp list',
  module: import.meta.url,
  isolation: 'inline',
  run: (server: ServerAddress, ctx) =>
    withClient(server, ctx, async (client): Promise<ListedTool[]> => {
      const timeout = Math.min(server.startTimeout, LONGEST_TIMER);
      const { tools } = await client.listTools(undefined, { signal: ctx.signal, timeout });
      return tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
    }),
});

export const callTool = onHost({
  name: 'mcp call',
  module: import.meta.url,
  isolation: 'inline',
  run: (
    { server, name, args }: { server: ServerAddress; name: string; args: Record<string, unknown> },
    ctx,
  ) =>
    withClient(server, ctx, async (client) => {
      // The timeout is that of the tool's task, and arrives through the signal.
      const result = await client.callTool(
        { name, arguments: args },
        { signal: ctx.signal, timeout: LONGEST_TIMER },
      );
      if (result.isError) throw new Error(textOf(result));
      return textOf(result);
    }),
});
