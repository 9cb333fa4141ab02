import { connectToMainThread } from '../../util/inspector-session.js';
import type { InspectorReply } from '../../wire/sighting.js';
import type { InspectorSession } from './link.js';
import { betweenExits } from './thread-exits.js';

const LONGEST_EXIT_WAIT_MS = 2000;

/** For each open session, the ids of its requests that have had no reply. */
const unanswered = new Set<Set<number>>();

/**
 * Node ends each thread once as it exits, and then waits for it. If that landed in the inspector's call, a thread that
 * spins would be waited for for ever. Replies come by interrupt, so they arrive during this wait.
 */
function awaitReplies(): void {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  for (let ms = 0; ms < LONGEST_EXIT_WAIT_MS && [...unanswered].some(({ size }) => size > 0); ms++)
    Atomics.wait(cell, 0, 0, 1);
}

/**
 * Reaches the inspector of one thread through the main thread's, with no port. Node attaches to all threads or to none,
 * but a session that asks for nothing costs the others nothing.
 *
 * Node delivers messages by interrupting this thread, between any two steps of other code. So `receive` may do no more
 * than settle a promise.
 */
export function inspectThread(threadId: number, receive: (reply: InspectorReply) => void): InspectorSession {
  const session = connectToMainThread();
  let sessionId: string | undefined;
  const ids = new Set<number>();
  const everyThread: string[] = [];
  const attached = new Promise<void>((resolve) =>
    session.on('NodeWorker.attachedToWorker', ({ params }) => {
      everyThread.push(params.sessionId);
      if (!params.workerInfo.title.startsWith(`[worker ${threadId}]`)) return;
      sessionId = params.sessionId;
      resolve();
    }),
  );
  session.on('NodeWorker.receivedMessageFromWorker', ({ params }) => {
    if (params.sessionId !== sessionId) return;
    const reply = JSON.parse(params.message) as InspectorReply;
    ids.delete(reply.id);
    receive(reply);
  });
  if (unanswered.add(ids).size === 1) process.on('exit', awaitReplies);
  betweenExits(
    () => unanswered.has(ids) && session.post('NodeWorker.enable', { waitForDebuggerOnStart: false }),
  );

  return {
    send(request) {
      const post = (): void => {
        if (!unanswered.has(ids)) return;
        ids.add(request.id);
        session.post('NodeWorker.sendMessageToWorker', { sessionId, message: JSON.stringify(request) });
      };
      // From the main thread it is usually attached at once, and the request can overtake an abort.
      if (sessionId === undefined) void attached.then(() => betweenExits(post));
      else betweenExits(post);
    },
    close() {
      if (unanswered.delete(ids) && unanswered.size === 0) process.off('exit', awaitReplies);
      betweenExits(() => {
        // A disconnect alone would leave some kilobytes behind for each.
        for (const each of everyThread) session.post('NodeWorker.detach', { sessionId: each });
        session.disconnect();
      });
    },
  };
}
