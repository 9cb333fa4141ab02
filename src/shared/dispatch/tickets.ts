/**
 * A dispatcher cannot be sent between threads, but MCP and A2A requests are made on the supervisor's thread wherever
 * the call runs. So a call carries a ticket. A worker's ticket is redeemed for the dispatcher that the supervisor's
 * thread made when it imported the same definition.
 */
import { randomUUID } from 'node:crypto';
import { misuse } from '../../../supervisor/base/options.js';
import type { HttpDispatcher } from './option.js';

/** Plain data. The dispatcher can be found for as long as the original is kept. */
export interface DispatcherTicket {
  /** The same for every ticket of one dispatcher, and for no other. */
  readonly id: string;
  /** What was defined with it, which reads the same on every thread. */
  readonly definition: string;
}

const newRegistry = () => ({
  ids: new WeakMap<HttpDispatcher, string>(),
  dispatchers: new WeakMap<DispatcherTicket, HttpDispatcher>(),
  /** By definition. Weak, as an application may define a remote agent for each request. */
  issued: new Map<string, Set<WeakRef<DispatcherTicket>>>(),
});

// One copy of overtree may redeem the ticket of another, so these keep their shapes.
const holder = globalThis as Record<symbol, ReturnType<typeof newRegistry> | undefined>;
const { ids, dispatchers, issued } = (holder[Symbol.for('overtree.dispatcherTickets')] ??= newRegistry());
const dropped = new FinalizationRegistry<() => void>((forget) => forget());

export function ticketFor(dispatcher: HttpDispatcher, options: object): DispatcherTicket {
  const definition = JSON.stringify(options);
  const ticket = { id: ids.get(dispatcher) ?? randomUUID(), definition };
  const ref = new WeakRef(ticket);
  ids.set(dispatcher, ticket.id);
  dispatchers.set(ticket, dispatcher);
  issued.set(definition, (issued.get(definition) ?? new Set<typeof ref>()).add(ref));
  dropped.register(ticket, forgetter(definition, ref));
  return ticket;
}

/** Apart from `ticketFor`, so that it holds nothing but its arguments. */
function forgetter(definition: string, ref: WeakRef<DispatcherTicket>): () => void {
  return () => {
    const refs = issued.get(definition)!;
    refs.delete(ref);
    if (refs.size === 0) issued.delete(definition);
  };
}

/** This thread's dispatcher, and its id here. It throws sooner than let a request go another way. */
export function redeem(
  { id, definition }: DispatcherTicket,
  owner: string,
): { id: string; dispatcher: HttpDispatcher } {
  const alike = [...(issued.get(definition) ?? [])].flatMap((ref) => ref.deref() ?? []);
  const isClear = alike.every((each) => each.id === alike[0]!.id);
  const ticket = alike.find((each) => each.id === id) ?? (isClear ? alike[0] : undefined);
  if (ticket) return { id: ticket.id, dispatcher: dispatchers.get(ticket)! };
  throw misuse(
    alike.length === 0
      ? `${owner} has a "dispatcher" that exists only in a worker, but its requests are made on the supervisor's thread. Define it at the top level of a module that both import.`
      : `${owner} is defined more than once, differing only in "dispatcher", so a worker cannot say which it means. Give each its own "name" or "prefix".`,
  );
}
