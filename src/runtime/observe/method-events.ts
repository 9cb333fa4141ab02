import { AsyncLocalStorage } from 'node:async_hooks';
import type { Emitter } from '../../../supervisor/base/emitter.js';
import type { SupervisorEvent } from './events.js';

const listening = new AsyncLocalStorage<true>();

/**
 * Emits an event of an actor's method, in its caller's asynchronous context. A listener that records every event in an
 * actor would feed itself for ever, so a call that a listener of such an event has made has no events.
 */
export function emitForMethod(
  events: Pick<Emitter<SupervisorEvent>, 'wants' | 'emit'>,
  event: SupervisorEvent,
): void {
  if (listening.getStore()) return;
  // A store taxes every promise in the process, from its first use.
  if (events.wants(event.type)) listening.run(true, () => events.emit(event));
  else events.emit(event);
}
