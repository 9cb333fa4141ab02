import type { Session } from 'node:inspector';
import { isMainThread } from 'node:worker_threads';

/** Whether Node's permission model, if it is on, leaves this thread the inspector. */
export function mayInspect(): boolean {
  return (process as Partial<NodeJS.Process>).permission?.has('inspector') ?? true;
}

/** A session with the main thread's inspector. It opens no port, and throws if there is no inspector to use. */
export function connectToMainThread(allowed = mayInspect()): Session {
  // Node 20 would abort the process.
  if (!allowed) throw new Error('the permission model forbids it');
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  if (isMainThread) session.connect();
  else session.connectToMainThread();
  return session;
}
