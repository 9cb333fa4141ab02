import { LIMITS } from '../limits.js';
import type { Path } from '../state/path.js';
import type { State } from '../state/state.js';
import { formatPath, sizeOf, toData, tooLarge, type Data } from '../values/data.js';

/**
 * The results of a `parallel_foreach`. Each is copied and measured as it comes, so that they cannot outgrow the
 * limit before they are stored, and storing them holds up nothing.
 */
export class ItemResults {
  readonly #results: Data[];
  readonly #name: string;
  #bytes = sizeOf([]);

  constructor(
    private readonly path: Path,
    total: number,
  ) {
    this.#results = new Array<Data>(total);
    this.#name = formatPath('this', path.keys);
  }

  set(index: number, result: object): void {
    const data = toData(result, `${this.#name}[${index}]`);
    this.#bytes += sizeOf(data);
    if (this.#bytes > LIMITS.stateBytes) throw tooLarge(this.#name);
    this.#results[index] = data;
  }

  storeIn(state: State): void {
    state.adopt(this.path, this.#results, this.#bytes);
  }
}
