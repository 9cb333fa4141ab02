import { now } from '../../supervisor/base/clock.js';
import { nextTurn } from '../../supervisor/base/timers.js';

const SLICE_MS = 4;

let sliceEnds = 0;
let turn: Promise<void> | undefined;

/** Lets the event loop turn if those who call this have held it for a while. Timeouts and cancels depend on that. */
export async function pace(): Promise<void> {
  // Many may wake in one turn, and the first of them may use up the slice.
  while (now() >= sliceEnds) {
    await (turn ??= nextTurn().then(() => {
      turn = undefined;
      sliceEnds = now() + SLICE_MS;
    }));
  }
}
