import type { Outcome } from '../../index.js';

/** Work that a host cannot go on with just now is offered again after this long. */
export const PUT_OFF_MS = 1000;

/** Whether a call was refused for a reason that says nothing of the call itself. */
export function hadNoRoom({ status, error }: Outcome): boolean {
  return status === 'rejected' && ['ERR_QUEUE_FULL', 'ERR_CIRCUIT_OPEN', 'ERR_STOPPED'].includes(error.code!);
}
