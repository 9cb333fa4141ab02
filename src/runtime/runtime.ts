import { now } from '../../supervisor/base/clock.js';
import { Emitter } from '../../supervisor/base/emitter.js';
import type { Attempt } from '../../workers/attempt/attempt.js';
import { InlineExecutor } from '../../workers/inline/executor.js';
import { Resources } from '../../workers/task/resources.js';
import { Admission } from './admission/admission.js';
import { Lifecycle } from './admission/lifecycle.js';
import type { Call } from './call/call.js';
import { Calls } from './call/calls.js';
import { Supervision } from './children/supervision.js';
import { HostServices } from './host-services.js';
import type { JournalSession } from './journal.js';
import type { SupervisorEvent } from './observe/events.js';
import { Logs } from './observe/logs.js';
import { Pools } from './pools.js';
import { BlockingMeter } from './routing/blocking.js';
import { childRulesOf, Router } from './routing/router.js';
import type { Settings } from './settings.js';
import { Storage } from './storage.js';

/** The parts of one supervisor, and how they are joined. No part holds this. */
export class Runtime {
  readonly name: string;
  readonly startedAt = now();
  readonly lifecycle = new Lifecycle();
  readonly storage = new Storage();
  readonly logs: Logs;
  readonly events: Emitter<SupervisorEvent>;
  /** Those of the tasks that have run on this thread. */
  readonly resources: Resources;
  readonly admission: Admission;
  readonly pools: Pools;
  readonly calls: Calls;
  readonly tree: Supervision;
  readonly journal: JournalSession | undefined;

  /** Checks everything and starts nothing. */
  constructor(settings: Settings) {
    const { name, serial, errors, placement } = settings;
    const { storage } = this;
    // Tells this supervisor's calls from another's in a shared log.
    const idPrefix = `${Math.floor(Math.random() * 36 ** 6)
      .toString(36)
      .padStart(6, '0')}-`;
    this.name = name;
    const logs = (this.logs = new Logs(name, settings.logger));
    const events = (this.events = new Emitter<SupervisorEvent>(
      (event) => {
        if (event.type === 'child.exit') this.calls.stats.failures.childExited(event);
        logs.event(event);
      },
      (error, { type }) => logs.complain(`A listener of "${type}" threw.`, error),
    ));
    const emit = (event: SupervisorEvent): void => events.emit(event);
    this.resources = new Resources((task, error) =>
      logs.complain(`The teardown of task "${task}" failed.`, error),
    );

    const journal = (this.journal = settings.journal?.({
      name,
      errors,
      check: (task, input, options) => this.calls.check(task, input, options),
      call: (task, input, options, observer, record) =>
        this.calls.open(task, input, options, observer, { kind: 'run', record }),
      isGivingUp: () => !this.tree.root.alive,
      log: (record) => logs.write(record),
    }));

    const { blockMs, adaptive } = placement.thresholds;
    const meter = new BlockingMeter(blockMs, ({ job }: Attempt, ms, habitual) => {
      const { task, route, uplink } = job as Call;
      if (habitual) router.noteBlocker(task.address.name);
      const moved = habitual && adaptive && task.address.module !== undefined && !route.pinned;
      uplink.announce({ type: 'task.blocking', blockedMs: Math.round(ms), moved });
    });
    const inline = new InlineExecutor(this.resources, undefined, meter);
    const poolHost = {
      idPrefix,
      serial,
      hasJournal: journal !== undefined,
      maxDescendants: settings.limits.maxDescendants,
      childRules: childRulesOf(placement),
      serialized: logs.serialized,
      emit,
      log: logs.write.bind(logs),
    };
    this.pools = new Pools(settings.pools, poolHost, inline, this.resources);
    if (placement.defaults.pool !== undefined) this.pools.get(placement.defaults.pool);

    this.admission = new Admission(name, this.lifecycle, settings.limits);
    const router = new Router(placement, this.pools, this.admission);
    this.calls = new Calls(
      router,
      { idPrefix, errors, events, logs },
      {
        serial,
        shared: { storage, logs },
        services: new HostServices(storage),
        savedStates: journal?.actors,
        get: (path) => this.tree.directory.get(path),
        callActor: (...call) => this.tree.actors.call(...call),
        levelOfActor: (path) => this.tree.actors.levelOf(path),
        recallFromActor: (path) => this.tree.actors.recall(path),
      },
    );
    this.tree = new Supervision(settings.tree, settings.clock, {
      calls: this.calls,
      pools: this.pools,
      admission: this.admission,
      logs,
      emit,
    });
  }
}
