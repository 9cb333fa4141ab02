import type { RequestId, Transport } from '@modelcontextprotocol/client';

/**
 * Makes an HTTP transport close the requests that nobody waits for. A server need not answer a request that was
 * cancelled, and a frozen one answers nothing, so each would otherwise hold its socket for good.
 *
 * @param timeout How long the server has to accept a message that gets no answer, such as a cancel.
 */
export function hangUpOnCancel(transport: Transport, timeout: number): Transport {
  const unanswered = new Map<RequestId | undefined, AbortController>();
  const send = transport.send.bind(transport);

  // The client calls a listener that it finds here before its own.
  transport.onmessage = (message) => void ('method' in message || unanswered.delete(message.id));

  transport.send = async (message, options) => {
    // Under the newest protocol, the client hangs up by itself.
    if (options?.requestSignal) return send(message, options);
    const hangUp = new AbortController();
    const sending = (): Promise<void> => send(message, { ...options, requestSignal: hangUp.signal });
    if ('method' in message && 'id' in message) {
      unanswered.set(message.id, hangUp);
      return sending().catch((error: unknown) => {
        unanswered.delete(message.id);
        throw error;
      });
    }
    if ('method' in message && message.method === 'notifications/cancelled') {
      const id = message.params?.requestId as RequestId;
      unanswered.get(id)?.abort();
      unanswered.delete(id);
    }
    const timer = setTimeout(() => hangUp.abort(), timeout).unref();
    return sending().finally(() => clearTimeout(timer));
  };
  return transport;
}
