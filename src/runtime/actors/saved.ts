/** `ctx.saved` and `ctx.save`, on an actor's side. */
import { ignore } from '../../../supervisor/base/deferred.js';
import { textOf } from '../../../supervisor/base/errors.js';
import { misuse } from '../../../supervisor/base/options.js';
import type { Context } from '../../../workers/context/context.js';
import { packToStore, unpack } from '../../../workers/values/values.js';
import type { Saved } from '../call/record.js';

/** What one object has saved. */
export class SavedState {
  #version: number;
  #latest: Promise<unknown> | undefined;

  private constructor(
    private readonly context: Context,
    private readonly key: string,
    private readonly onStale: (error: Error) => void,
    public state: unknown,
    version: number,
  ) {
    this.#version = version;
  }

  /** `onStale` is told of a save that has failed, after which the object may differ from what is stored. */
  static async load(context: Context, key: string, onStale: (error: Error) => void): Promise<SavedState> {
    const { state, version } = (await context.ask({ type: 'saved', key, version: undefined })) as Saved;
    return new SavedState(context, key, onStale, state, version);
  }

  /** Saves follow one another in the order in which they were asked for. */
  async save(given: unknown): Promise<void> {
    const { context, key } = this;
    const state = unpack(packToStore(context.execution.name, 'state', given));
    const store = async (): Promise<void> => {
      try {
        // Not through `ask`, which refuses an actor that has been told to stop.
        await context.owner.request({ type: 'saved', key, version: this.#version, value: state });
      } catch (error) {
        if (textOf(error as Error, 'code') !== 'ERR_LIMIT') this.onStale(error as Error);
        throw error;
      }
      this.#version++;
      this.state = state;
    };
    await (this.#latest = Promise.resolve(this.#latest).catch(ignore).then(store));
  }
}

/** The context may be that of a supervisor of the first release, which has no `owner`. */
export function hasJournal(context: Partial<Context>): boolean {
  return context.owner?.hasJournal === true;
}

export function cannotSave(): Promise<never> {
  return Promise.reject(
    misuse('ctx.save() needs a journal. Pass "journal" to createSupervisor(), from "overtree/journal".'),
  );
}
