import type { Death } from '../../task/errors.js';
import type { FrameWriter } from '../../wire/frame-writer.js';
import type { Frame } from '../../wire/frames.js';
import type { Lookout } from '../../wire/lookout.js';
import type { InspectorReply, InspectorRequest, Sighting } from '../../wire/sighting.js';

/** How a thread or process is to be started. */
export interface LinkSettings {
  readonly env?: NodeJS.ProcessEnv;
  readonly execArgv?: string[];
  readonly execPath?: string;
  readonly workerData?: unknown;
  readonly memoryMb?: number;
}

/** The host's end of one thread or process. It never keeps the host alive. */
export interface Link {
  readonly writer: FrameWriter;
  readonly lookout: Lookout;
  readonly pid: number | undefined;
  readonly threadId: number | undefined;
  /** Takes back the unclaimed tickets up to `last`. The answer, `recalled`, may come before this returns. */
  recall(last: number): void;
  /** Lets `throwIfCancelled` see that a ticket is aborted, without the worker's event loop. */
  flagAborted(ticket: number): void;
  /** Has it wait before it sends what the host has no room for. `holds` is a sum of `Hold`s. */
  hold(holds: number): void;
  /** Delivers now whatever frames can be had without waiting. */
  poll(): void;
  /** Its memory in megabytes, if that can be read without its help. */
  measure(): number | undefined;
  /** Connects to its inspector, or throws if this Node has none to use. One session may be open at a time. */
  inspect(receive: (reply: InspectorReply) => void): InspectorSession;
  /** It is about to end by itself. */
  ending?(): void;
  kill(): void;
}

export interface InspectorSession {
  send(request: InspectorRequest): void;
  close(): void;
}

export interface LinkListener {
  frame(frame: Frame): void;
  /** A batch of frames has ended. */
  drained(): void;
  /** `first` and the tickets after it will never start. */
  recalled(first: number): void;
  /** Its memory is running short, and this is where it was. */
  seen(sighting: Sighting): void;
  /** Called once, after the last frame. */
  exited(death: Death): void;
}
