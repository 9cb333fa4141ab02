import { toError } from '../../supervisor/base/errors.js';
import type { Address } from '../task/definition.js';
import { importModule } from '../task/loader.js';
import type { Prepared, Resources } from '../task/resources.js';
import { LoadResult } from '../wire/protocol.js';

/** The tasks that the host has had this worker load, one at a time, by their numbers. */
export class LoadedTasks {
  readonly #tasks = new Map<number, Prepared>();
  #fail: ((error: Error) => void) | undefined;

  constructor(private readonly resources: Resources) {}

  get loading(): boolean {
    return this.#fail !== undefined;
  }

  get(task: number): Prepared {
    return this.#tasks.get(task)!;
  }

  /** `first` has to be done before the module is imported. Never rejects. */
  async load(task: number, address: Address, first?: Promise<void>): Promise<[LoadResult, Error?]> {
    let failure = LoadResult.Spoiled;
    const failed = new Promise<never>((_, reject) => (this.#fail = reject));
    const load = async (): Promise<Prepared> => {
      await first;
      await importModule(address.module!);
      failure = LoadResult.Failed;
      return this.resources.prepare({ address, body: undefined });
    };
    try {
      this.#tasks.set(task, await Promise.race([load(), failed]));
      return [LoadResult.Ok];
    } catch (error) {
      return [failure, toError(error)];
    } finally {
      this.#fail = undefined;
    }
  }

  /** Ends the load that is in progress. */
  fail(error: Error): void {
    this.#fail?.(error);
  }
}
