import { messageOf, show } from '../../../supervisor/base/errors.js';
import type { Handle, Logger, SupervisorEvent } from '../../index.js';
import { workflowProgress, type FanOutProgress, type ItemEvent } from '../../workflow/index.js';
import { printable } from '../command.js';

const REDRAW_MS = 100;
const BAR_WIDTH = 20;
/** While this much waits for a slow reader, further output is dropped. */
const MOST_UNREAD = 8 * 2 ** 20;
const CLEAR_LINE = '\r\x1b[2K';

/** What `overtree run` says on standard error: messages and failures, and on a terminal a line of progress. */
export class Reporter {
  /** Items that have ended, nested ones included. */
  readonly items = { ended: 0, failed: 0 };
  readonly #out = process.stderr;
  #timer: NodeJS.Timeout | undefined;
  #drawn = false;
  /** A task has printed part of a line, which drawing would erase. */
  #midLine = false;
  /** Characters that were dropped since the reader was last told. */
  #dropped = 0;
  #stopped = false;
  /** In a run, the failures that it has named. They come again with each replay. */
  readonly #named: Set<string> | undefined;
  /** The execution of the latest item's workflow, which in a run is a new one after each wait. */
  #root = '';

  /** Shows the tasks' own warnings and errors. What the runtime has to say comes back as a failure. */
  readonly logger: Logger = {
    debug() {},
    info() {},
    warn: (fields, message) => this.#logged(fields, message),
    error: (fields, message) => this.#logged(fields, message),
  };

  constructor(inRun = false) {
    this.#named = inRun ? new Set() : undefined;
  }

  write(text: string): void {
    if (text === '') return;
    // Waiting for the reader to catch up makes one gap, and not many.
    const room = this.#dropped > 0 ? 1 : MOST_UNREAD;
    if (!this.#stopped && this.#out.writableLength >= room) return void (this.#dropped += text.length);
    this.#reportDropped();
    this.#erase();
    this.#out.write(text);
    this.#midLine = !text.endsWith('\n');
  }

  say(line: string): void {
    this.write(`${printable(line, { multiline: true })}\n`);
  }

  hear({ name, data, execution }: SupervisorEvent & { type: 'task.event' }): void {
    if (name === 'workflow.message') this.say((data as { message: string }).message);
    if (name !== 'workflow.item') return;
    const { step, index, item, status, error, replayed } = data as ItemEvent;
    this.#root = execution.id.split('.', 1)[0]!;
    if (status === 'running') return;
    this.items.ended++;
    if (!error) return;
    this.items.failed++;
    const line = `${step}[${index}] ${show(item)}: ${status}: ${messageOf(error)}`;
    if (!replayed || !this.#named?.has(line)) this.say(line);
    this.#named?.add(line);
  }

  /** Draws the progress of a call until `stop`. A run has no one call, so by default it is the last that was heard of. */
  follow(handle?: Handle): void {
    if (!this.#out.isTTY || process.env.TERM === 'dumb') return;
    this.#timer = setInterval(() => this.#draw(workflowProgress(handle ?? { id: this.#root })[0]), REDRAW_MS);
  }

  /** The run is over. The little that is left to say is never dropped. */
  stop(): void {
    this.#stopped = true;
    this.#reportDropped();
    clearInterval(this.#timer);
    this.#erase();
  }

  #reportDropped(): void {
    if (this.#dropped === 0) return;
    const note = `overtree: ${this.#dropped} characters were dropped, as standard error was read too slowly.`;
    this.#dropped = 0;
    this.write(`${this.#midLine ? '\n' : ''}${note}\n`);
  }

  #logged({ event }: { event?: unknown }, message: string): void {
    if (event !== 'task.end' && event !== 'task.blocking' && event !== 'worker.exit') this.say(message);
  }

  #draw(progress: FanOutProgress | undefined): void {
    if (!progress || this.#midLine) return this.#erase();
    // With wrapping off, a line that is too long stays one line, and can be erased.
    this.#out.write(`${CLEAR_LINE}\x1b[?7l${describe(progress)}\x1b[?7h`);
    this.#drawn = true;
  }

  #erase(): void {
    if (this.#drawn) this.#out.write(CLEAR_LINE);
    this.#drawn = false;
  }
}

function describe({ step, statuses }: FanOutProgress): string {
  const count = (status: string): number => statuses.reduce((sum, each) => sum + Number(each === status), 0);
  const running = count('running');
  const ended = statuses.length - running - count('pending');
  const bar = '#'.repeat((BAR_WIDTH * ended) / (statuses.length || 1)).padEnd(BAR_WIDTH, '-');
  return `${printable(step)} [${bar}] ${ended}/${statuses.length}, ${running} running, ${ended - count('ok')} failed`;
}
