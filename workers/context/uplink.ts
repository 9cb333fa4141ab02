import type { StreamNotice } from '../streams/waits.js';
import type { Identity } from '../task/execution.js';
import type { Key } from '../task/keys.js';
import type { SpanRef } from '../util/spans.js';
import type { Dispatcher } from './dispatch.js';
import type { ExecRequest } from './exec.js';
import type { LogRecord } from './log.js';
import type { JournalRequest } from './replay/protocol.js';
import type { SignalRequest } from './waiting.js';

/** What an attempt tells the host, wanting no answer. `value` is the part that is the user's. */
export type Notice =
  | StreamNotice
  | { readonly type: 'event'; readonly name: string; readonly value: unknown }
  | { readonly type: 'log'; readonly value: LogRecord }
  /** Fields to copy onto whichever error ends the call. */
  | { readonly type: 'fields'; readonly value: object }
  /** An actor's answer to a message. It goes no further than the actor's worker. */
  | { readonly type: 'reply'; readonly value: unknown };

/** What an attempt asks of the host. `value` is the part that is the user's, and may be `Sealed`. */
export type Request =
  | ExecRequest
  | SignalRequest
  | JournalRequest
  /** An actor's. Stores `value` in place of that `version`, or with no version gives what is stored. */
  | {
      readonly type: 'saved';
      readonly key: string;
      readonly version: number | undefined;
      readonly value?: unknown;
    }
  | { readonly type: 'receive'; readonly value?: undefined }
  | {
      readonly type: 'actor';
      readonly path: string;
      /** Of a keyed actor. */
      readonly key: Key | undefined;
      readonly method: string;
      readonly span: SpanRef | null;
      readonly value: unknown;
    }
  | {
      readonly type: 'host';
      readonly service: ServiceAddress;
      readonly method: string;
      readonly value: unknown;
    };

/** How the host finds a host service: by its name, once the module that defines it has been imported. */
export interface ServiceAddress {
  readonly name: string;
  readonly module: string;
}

/** Where a supervisor, and an uplink on its thread, keep what the subpaths may use of the runtime. */
export const RUNTIME = Symbol.for('overtree.runtime');

/** An attempt's one way to the host: method calls in-process, and frames from a worker. */
export interface Uplink extends Dispatcher, Identity {
  readonly [RUNTIME]?: unknown;
  readonly hasJournal: boolean;
  notify(notice: Notice): void;
  request(request: Request): Promise<unknown>;
  /** The value of an in-process child of the tree. */
  get(path: string): unknown;
  /** Whether an abort is due, behind an event loop that has not turned. It may also deliver that abort. */
  abortPending(): boolean;
  /** `throwIfCancelled` is about to throw for the first time, so the stack shows where the task had got to. */
  stoppingAtCheck?(): void;
}

/**
 * An uplink as an actor's or an agent's code sees it. That code comes from the copy of the package that its
 * module imports, which may be of another release, so these members stay as they are.
 */
export class SharedUplink {
  constructor(private readonly uplink: Uplink) {}

  get [RUNTIME](): unknown {
    return this.uplink[RUNTIME];
  }

  annotate(fields: object): void {
    this.uplink.notify({ type: 'fields', value: fields });
  }

  reply(message: unknown): void {
    this.uplink.notify({ type: 'reply', value: message });
  }
}
