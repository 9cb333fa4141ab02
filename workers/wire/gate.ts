/**
 * The shared memory through which a worker is controlled while its event loop is busy. For a thread the host
 * holds the other side; for a process, the watchdog thread does on its behalf.
 *
 * Tickets are numbered from 1 and start in order. `NEXT` is the only ticket that may start. The worker
 * claims it by advancing `NEXT` by one; the host recalls all that are left by moving `NEXT` past them. Both
 * are atomic, so each ticket is either started or taken back, never both.
 */
const NEXT = 0;
const BUSY = 1;
const WATCHED = 2;
const HELD = 3;
const ABORTS = 4;
/** A ticket whose slot is overwritten only loses the early notice: its abort also comes as a frame. */
const ABORT_SLOTS = 256;

/** Tickets are 32-bit, so a worker is replaced after this many. */
export const LAST_TICKET = 2 ** 30;

/** Children in their parent's worker count down from -1, and start over. */
export function nextLocalTicket(last: number): number {
  return (last % LAST_TICKET) - 1;
}

/** What the host has no room for. The two streams have the numbers of their file descriptors. */
export const enum Hold {
  Stdout = 1,
  Stderr = 2,
  /** Whatever task code may say without end: output, logs, events, spans, children and questions. */
  Everything = 4,
}

export class Gate {
  readonly #cells: Int32Array;

  constructor(readonly memory = new SharedArrayBuffer(4 * (ABORTS + ABORT_SLOTS))) {
    this.#cells = new Int32Array(memory);
    Atomics.compareExchange(this.#cells, NEXT, 0, 1);
  }

  /** Whether the worker may start `ticket`. False if it has been recalled. */
  claim(ticket: number): boolean {
    return Atomics.compareExchange(this.#cells, NEXT, ticket, ticket + 1) === ticket;
  }

  /** Takes back every unclaimed ticket up to `last`, and returns the first of them. */
  recall(last: number): number {
    return Atomics.exchange(this.#cells, NEXT, last + 1);
  }

  abort(ticket: number): void {
    Atomics.store(this.#cells, ABORTS + (ticket & (ABORT_SLOTS - 1)), ticket);
  }

  isAborted(ticket: number): boolean {
    return Atomics.load(this.#cells, ABORTS + (ticket & (ABORT_SLOTS - 1))) === ticket;
  }

  /** `holds` is a sum of `Hold`s. */
  hold(holds: number): void {
    Atomics.store(this.#cells, HELD, holds);
    Atomics.notify(this.#cells, HELD);
  }

  /** Blocks for as long as any of `holds` is on. */
  waitFor(holds: number): void {
    for (let held; (held = Atomics.load(this.#cells, HELD)) & holds;) Atomics.wait(this.#cells, HELD, held);
  }

  /** Says whether user code may be running, and wakes a watcher that waits for that. */
  setBusy(busy: boolean): void {
    Atomics.store(this.#cells, BUSY, busy ? 1 : 0);
    if (busy && Atomics.exchange(this.#cells, WATCHED, 0) === 1) Atomics.notify(this.#cells, WATCHED);
  }

  /** Resolves when the worker is busy, or has been since this was called. */
  async whenBusy(): Promise<void> {
    Atomics.store(this.#cells, WATCHED, 1);
    if (Atomics.load(this.#cells, BUSY) === 0) await Atomics.waitAsync(this.#cells, WATCHED, 1).value;
    Atomics.store(this.#cells, WATCHED, 0);
  }
}
