import type { Context } from '../../../workers/context/context.js';
import type { ActorContext } from './context.js';
import type { Maker } from './keyed/objects.js';
import { cannotSave, hasJournal, SavedState } from './saved.js';

/** The object of an actor that is not keyed. After a save that has failed, the next call gets one made from what is stored. */
export class SoleObject<Instance> {
  stale = false;
  #instance: Instance | undefined;
  #saved: SavedState | undefined;

  constructor(
    private readonly context: Context,
    private readonly maker: Maker<Instance>,
  ) {}

  async create(): Promise<void> {
    const { context } = this;
    const onStale = (): unknown => (this.stale ||= this.#saved === saved);
    const saved = hasJournal(context) ? await SavedState.load(context, '', onStale) : undefined;
    const own = {
      key: '',
      get saved() {
        return saved?.state;
      },
      save: (state: unknown) => saved?.save(state) ?? cannotSave(),
    };
    // Each object has its own `save`, so that one that has been replaced cannot write over its successor.
    const get = (_: object, name: string): unknown =>
      Reflect.get(Object.hasOwn(own, name) ? own : context, name);
    this.#saved = saved;
    this.#instance = await this.maker.create(new Proxy(context, { get }) as Context & ActorContext);
    this.stale = false;
  }

  /** Calls `method` with the object. It rejects if that had to be made again, and could not be. */
  use<Reply>(method: (instance: Instance) => Reply | Promise<Reply>): Reply | Promise<Reply> {
    if (!this.stale) return method(this.#instance!);
    return this.dispose()
      .catch((err: unknown) => this.context.log.error({ err }, "An actor's object failed to be disposed of."))
      .then(() => this.create())
      .then(() => method(this.#instance!));
  }

  async dispose(): Promise<void> {
    const instance = this.#instance;
    this.#instance = undefined;
    if (instance) await this.maker.dispose(instance);
  }
}
