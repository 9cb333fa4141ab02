import type { Environment } from '../../../supervisor/child.js';
import { now, type Clock } from '../../../supervisor/base/clock.js';
import { deferred } from '../../../supervisor/base/deferred.js';
import { Directory } from '../../../supervisor/directory.js';
import { planTree } from '../../../supervisor/spec.js';
import type { Exit } from '../../../supervisor/strategy.js';
import { Tree } from '../../../supervisor/tree.js';
import { ActorRegistry } from '../actors/registry.js';
import type { Runtime } from '../runtime.js';
import { serviceChild } from './service.js';
import type { Settings } from '../settings.js';
import { taskChild } from './task.js';

/** A supervisor's tree, with the kinds of child that need the runtime. */
export class Supervision {
  readonly root: Tree;
  readonly directory: Directory;
  readonly actors: ActorRegistry;
  /** In-process children that would not stop, and since when. */
  readonly abandoned = new Set<{ path: string; since: number }>();
  readonly #exit = deferred<Exit>();

  constructor(runtime: Runtime, options: Settings['tree'], clock: Clock) {
    this.actors = new ActorRegistry(runtime);
    const kinds = [serviceChild(runtime), taskChild(runtime), this.actors.kind];
    const env: Environment = {
      clock,
      emit: (event) => runtime.events.emit(event),
      changed: () => {
        this.actors.sweep();
        runtime.live.hold('children', this.#hasChildren());
      },
      abandon: (path, gone) => {
        const entry = { path, since: now() };
        this.abandoned.add(entry);
        void gone.then(() => this.abandoned.delete(entry));
      },
    };
    this.root = new Tree(planTree(options, '', kinds), '', env, this.#exit.resolve);
    this.directory = new Directory(this.root, kinds);
  }

  /** Resolves if the root gives up or shuts itself down. */
  get exited(): Promise<Exit> {
    return this.#exit.promise;
  }

  #hasChildren(): boolean {
    if (this.root.busy) return true;
    for (const child of this.root.children.values()) if (child.state !== 'stopped') return true;
    return false;
  }
}
