import { Ending } from '../attempt/runner.js';
import { beforeCrossing } from '../context/log-crossing.js';
import type { LogRecord } from '../context/log.js';
import { received } from '../context/streamed.js';
import type { Waits } from '../streams/waits.js';
import { behindBlob } from '../task/errors.js';
import { DEFAULT_WINDOW } from '../values/streams.js';
import {
  cannotCross,
  lend,
  LENIENTLY,
  pack,
  packAs,
  packInput,
  type Crossing,
  type Packed,
} from '../values/values.js';
import type { GuestSettings } from '../wire/protocol.js';
import type { StreamLink } from '../wire/stream-link.js';
import type { ToHost } from '../wire/to-host.js';

/** A Blob is read only when the event loop turns, so a loop that emits them cannot be made to wait. */
const MOST_HELD_MB = 256;

/** A worker's way to the host, and the limits within which its tasks' values take it. */
export class Connection {
  /** For results and events. */
  readonly results: Crossing;
  /** For what other tasks get. */
  readonly values: Crossing;
  /** For what is cut down rather than refused. */
  readonly lenient: Crossing;

  constructor(
    readonly toHost: ToHost,
    readonly streams: Pick<StreamLink, 'source'>,
    readonly settings: GuestSettings,
    crossing: Crossing,
  ) {
    const within = (base: Crossing, mb: number): Crossing => ({ ...base, mostHeap: mb * 2 ** 20 });
    this.results = within(crossing, settings.maxResultMb);
    this.values = within(crossing, settings.maxValueMb);
    this.lenient = within(LENIENTLY, settings.maxResultMb);
  }

  /** Packs a value that task `name` sends while it runs. `what` names it in an error. */
  pack(name: string, what: string, value: unknown, crossing: Crossing, isInput = false): Packed {
    if (this.toHost.heldBytes > MOST_HELD_MB * 2 ** 20) throw behindBlob(name, what, MOST_HELD_MB);
    return (isInput ? packInput : packAs)(name, what, value, crossing);
  }

  /** What task `name` gets for the stream with this `index` in the input of `ticket`. The host chooses its window. */
  receive(name: string, ticket: number, index: number, maker: string | undefined, waits: Waits): object {
    return received(name, this.streams.source('ticket', ticket, index), DEFAULT_WINDOW, maker, waits);
  }

  log(ticket: number, record: LogRecord): void {
    const packed = pack(beforeCrossing(record, this.settings.serialized), this.lenient);
    const message = 'A log line was dropped: it is larger than its pool\'s "maxResultMb".';
    this.toHost.log(ticket, packed.size > 0 ? packed : pack({ level: 'warn', fields: {}, message }));
  }

  /** Writes how a body ended, or else why its value cannot cross. */
  finished(
    ticket: number,
    name: string,
    ending: Ending,
    value: unknown,
    runMs: number,
    crossing = this.results,
  ): void {
    let packed: Packed;
    try {
      packed = lend(value, crossing);
    } catch (thrown) {
      packed = pack(cannotCross(name, ending === Ending.Threw ? 'error' : 'result', thrown));
      ending = Ending.BadOutput;
    }
    this.toHost.finished(ticket, ending, runMs, packed);
  }
}
