import { isMainThread } from 'node:worker_threads';
import type { InspectorReply } from '../../wire/protocol.js';
import type { InspectorSession } from './link.js';

/**
 * Reaches the inspector of one thread through the main thread's, with no port. Node attaches to all threads or to none,
 * but a session that asks for nothing costs the others nothing.
 *
 * Node delivers messages by interrupting this thread, between any two steps of other code. So `receive` may do no more
 * than settle a promise.
 */
export function inspectThread(threadId: number, receive: (reply: InspectorReply) => void): InspectorSession {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  let sessionId: string | undefined;
  let open = true;
  const attached = new Promise<void>((resolve) =>
    session.on('NodeWorker.attachedToWorker', ({ params }) => {
      if (!params.workerInfo.title.startsWith(`[worker ${threadId}]`)) return;
      sessionId = params.sessionId;
      resolve();
    }),
  );
  session.on('NodeWorker.receivedMessageFromWorker', ({ params }) => {
    if (params.sessionId === sessionId) receive(JSON.parse(params.message) as InspectorReply);
  });
  if (isMainThread) session.connect();
  else session.connectToMainThread();
  session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });

  return {
    send(request) {
      const post = (): void => {
        if (open)
          session.post('NodeWorker.sendMessageToWorker', { sessionId, message: JSON.stringify(request) });
      };
      // From the main thread it is attached at once, and the request can overtake an abort.
      if (sessionId === undefined) void attached.then(post);
      else post();
    },
    close() {
      open = false;
      session.disconnect();
    },
  };
}
