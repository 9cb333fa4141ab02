import type Pino from 'pino';
import { IN_SANDBOX } from '../../../supervisor/base/sandbox.js';
import { realTimer } from '../../../supervisor/base/timers.js';
import type { LogRecord } from '../../../workers/context/log.js';
import { OUTLETS } from '../../../workers/util/outlet.js';
import { lazily } from '../../../workers/util/own-files.js';

const pino = lazily<typeof Pino>('pino');

const MOST_EARLY = 100;
const RETRY_MS = 100;

/**
 * Writes warnings and errors to standard error. pino is loaded in the supervisor's first idle moment: that is after its
 * first worker has been started, and before the trouble that would make loading fail. If descriptors are short even
 * then, lines wait.
 */
export class DefaultLogger {
  #logger: Pino.Logger | undefined;
  #early: LogRecord[] = [];
  #lost = 0;

  constructor(private readonly name: string) {
    // A test may be over by then, and Jest fails one that loads a module afterwards.
    if (IN_SANDBOX) this.#load();
    else realTimer(0, () => this.#keepTrying()).unref();
  }

  write(record: LogRecord): void {
    const { level, fields, message } = record;
    if (level !== 'warn' && level !== 'error' && level !== 'fatal') return;
    if (this.#load()) this.#logger![level](fields, message);
    else if (this.#early.length < MOST_EARLY) this.#early.push(record);
    else this.#lost++;
  }

  #keepTrying(): void {
    if (!this.#load()) realTimer(RETRY_MS, () => this.#keepTrying()).unref();
  }

  #load(): boolean {
    if (this.#logger) return true;
    try {
      this.#logger = pino()({ name: this.name }, { write: (line) => OUTLETS[2].write(line) });
      for (const record of this.#early.splice(0)) this.write(record);
      if (this.#lost > 0)
        this.#logger.warn(`${this.#lost} lines were dropped before the logger could be loaded.`);
    } catch {
      // There is nowhere to report it.
    }
    return this.#logger !== undefined;
  }
}
