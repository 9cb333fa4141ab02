import type { Writable } from 'node:stream';
import type { RequestId, Transport } from '@modelcontextprotocol/client';

/**
 * Makes a stdio transport hold requests back until its server has read the earlier ones, and forget those that are
 * cancelled meanwhile. What is written to a frozen server stays in this process, even once its call has ended.
 */
export function holdWhileUnread(transport: Transport, stdin: Writable): void {
  const held = new Map<RequestId, () => void>();
  const send = transport.send.bind(transport);

  // The transport listens for "drain" once for each message that it could not write at once.
  stdin.setMaxListeners(0);
  stdin.on('drain', () => {
    for (const [id, write] of held) {
      if (stdin.writableNeedDrain) return;
      held.delete(id);
      write();
    }
  });

  transport.send = async (message, options) => {
    if (!('method' in message)) return send(message, options);
    if ('id' in message && stdin.writableNeedDrain)
      return new Promise((resolve) => held.set(message.id, () => resolve(send(message, options))));
    if (message.method === 'notifications/cancelled' && held.delete(message.params?.requestId as RequestId))
      return;
    return send(message, options);
  };
}
