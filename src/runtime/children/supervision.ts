import type { Environment } from '../../../supervisor/child.js';
import { now, type Clock } from '../../../supervisor/base/clock.js';
import { deferred } from '../../../supervisor/base/deferred.js';
import { Directory } from '../../../supervisor/directory.js';
import { planTree } from '../../../supervisor/spec.js';
import type { Exit } from '../../../supervisor/strategy.js';
import { Tree } from '../../../supervisor/tree.js';
import { ActorRegistry } from '../actors/registry.js';
import type { Admission } from '../admission/admission.js';
import type { Calls } from '../call/calls.js';
import type { Logs } from '../observe/logs.js';
import { actorChild } from './actor.js';
import { programChild } from './program.js';
import type { OwnPools } from './resident.js';
import { serviceChild } from './service.js';
import { taskChild } from './task.js';

/** What the kinds of child need. */
interface Parts extends Pick<Environment, 'emit'> {
  readonly calls: Calls;
  readonly pools: OwnPools;
  readonly admission: Pick<Admission, 'newLimiter'>;
  readonly logs: Pick<Logs, 'write'>;
}

/** A supervisor's tree, with the kinds of child that need the runtime. */
export class Supervision {
  readonly root: Tree;
  readonly directory: Directory;
  readonly actors: ActorRegistry;
  /** In-process children that would not stop, and since when. */
  readonly abandoned = new Set<{ path: string; since: number }>();
  readonly #exit = deferred<Exit>();
  #programsGone: Promise<unknown> = Promise.resolve();

  constructor(options: Parameters<typeof planTree>[0], clock: Clock, parts: Parts) {
    const { calls, pools, admission, logs, emit } = parts;
    // The directory is made last, as it needs the kinds that need it.
    const actors = (this.actors = new ActorRegistry(calls, admission, {
      child: (path) => this.directory.child(path),
      mayReturn: (path) => this.directory.mayReturn(path),
    }));
    const awaitAtStop = (gone: Promise<unknown>): void =>
      void (this.#programsGone = this.#programsGone.then(() => gone));
    const kinds = [
      serviceChild(calls, logs, awaitAtStop),
      taskChild(calls, pools),
      actorChild(calls, pools, actors),
      programChild(logs, awaitAtStop),
    ];
    const env: Environment = {
      clock,
      emit,
      changed: () => {
        actors.sweep();
        calls.live.hold('children', this.#hasChildren());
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

  /** Resolves when the programs of children that were killed while they started are dead. */
  get programsGone(): Promise<unknown> {
    return this.#programsGone;
  }

  #hasChildren(): boolean {
    if (this.root.busy) return true;
    for (const child of this.root.children.values()) if (child.state !== 'stopped') return true;
    return false;
  }
}
