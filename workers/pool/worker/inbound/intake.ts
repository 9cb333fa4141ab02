import { Stint } from '../../../../supervisor/base/stint.js';
import { soon } from '../../../../supervisor/base/timers.js';
import { OUTLETS, type Brake } from '../../../util/outlet.js';
import type { Frame } from '../../../wire/frames.js';
import { Hold } from '../../../wire/gate.js';
import { glanceAt } from '../../../wire/to-host.js';

export interface IntakeListener {
  frame(frame: Frame): void;
  /** A batch of frames has ended. */
  drained(): void;
  /** The body of `ticket` has ended, as a frame that has to wait its turn will say. */
  finishing(ticket: number, runMs: number): void;
  /** Tells the worker what it has to wait with. */
  hold(holds: number): void;
}

/**
 * Takes in one worker's frames no faster than the host can afford. Each may call a logger or a listener, so a batch that
 * takes too long is finished in later turns of the event loop, and the worker waits meanwhile. Frames are still
 * received, so that a task that has ended in time is not judged late, nor a worker that answers deaf.
 */
export class Intake {
  readonly #stint = new Stint(4);
  /** From `#next` on. Undefined while it keeps up. */
  #backlog: Frame[] | undefined;
  #next = 0;
  /** The tickets whose results are in the backlog. */
  readonly #ended = new Set<number>();
  #onCaughtUp: (() => void) | undefined;
  #held = 0;
  #changes = 0;
  readonly #brakes: Record<1 | 2, Brake> = {
    1: (on) => this.#hold(Hold.Stdout, on),
    2: (on) => this.#hold(Hold.Stderr, on),
  };

  constructor(private readonly listener: IntakeListener) {}

  /** Two readings are equal only if the worker has been free to speak all the time between them. */
  get holds(): number {
    return this.#held === 0 ? this.#changes : NaN;
  }

  frame(frame: Frame): void {
    if (!this.#backlog && !this.#stint.spent()) return this.listener.frame(frame);
    const glance = glanceAt(frame);
    if (glance === 'urgent') return this.listener.frame(frame);
    if (glance) {
      this.#ended.add(frame.ticket);
      this.listener.finishing(frame.ticket, glance.runMs);
    }
    (this.#backlog ?? this.#fallBehind()).push({ ...frame, body: frame.body.keep() });
  }

  drained(): void {
    this.#stint.restart();
    this.listener.drained();
  }

  /** Whether the result of `ticket` has come, and waits its turn. */
  hasResultOf(ticket: number): boolean {
    return this.#ended.has(ticket);
  }

  /** Calls back, perhaps at once, when every frame so far has been dealt with. */
  whenCaughtUp(callback: () => void): void {
    if (this.#backlog) this.#onCaughtUp = callback;
    else callback();
  }

  /** Passes on what the worker has printed. */
  output(fd: 1 | 2, bytes: Uint8Array): void {
    OUTLETS[fd].write(bytes, this.#brakes[fd]);
  }

  #fallBehind(): Frame[] {
    this.#hold(Hold.Everything, true);
    soon(this.#catchUp);
    return (this.#backlog = []);
  }

  readonly #catchUp = (): void => {
    const backlog = this.#backlog!;
    for (const stint = new Stint(1); this.#next < backlog.length && !stint.spent();) {
      const frame = backlog[this.#next++]!;
      this.listener.frame(frame);
      frame.body.release();
    }
    if (this.#next < backlog.length) {
      soon(this.#catchUp);
      return this.drained();
    }
    this.#backlog = undefined;
    this.#next = 0;
    this.#ended.clear();
    this.#hold(Hold.Everything, false);
    this.drained();
    this.#onCaughtUp?.();
  };

  #hold(what: Hold, on: boolean): void {
    this.#changes++;
    this.#held = on ? this.#held | what : this.#held & ~what;
    this.listener.hold(this.#held);
  }
}
