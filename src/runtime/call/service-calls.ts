import { setMaxListeners } from 'node:events';
import { startTimer } from '../../../supervisor/base/clock.js';
import type { Timer } from '../../../supervisor/base/timers.js';
import type { ServiceCaller, ServiceHandlers } from '../../../workers/context/host-service.js';
import { taskLoggerOf } from '../../../workers/context/log.js';
import { RUNTIME, type Request, type ServiceAddress } from '../../../workers/context/uplink.js';
import { unseal } from '../../../workers/values/values.js';
import type { Position } from './position.js';

export interface Service {
  readonly handlers: ServiceHandlers;
  readonly grace: number;
}

export interface ServiceFinder {
  find(address: ServiceAddress): Promise<Service>;
}

/** The call that handlers work for. It is not quiet while one of them runs. */
export interface HandlerListener {
  /** A handler has outlived its grace. */
  abandon(handler: object): void;
  /** A handler has returned, whether or not it was abandoned. */
  stopped(handler: object): void;
}

interface Handler {
  /** Undefined until its service has loaded. */
  grace?: number;
  timer?: Timer;
}

/** The calls that one attempt makes of host services. */
export class ServiceCalls {
  readonly #ended = new AbortController();
  readonly #caller: ServiceCaller;
  /** Those that have neither returned nor been abandoned. */
  readonly #running = new Set<Handler>();

  /** @param shared What a subpath may use of the runtime. */
  constructor(
    private readonly position: Position,
    private readonly services: ServiceFinder,
    shared: unknown,
    private readonly listener: HandlerListener,
  ) {
    const { signal } = this.#ended;
    setMaxListeners(0, signal);
    const caller = {
      [RUNTIME]: shared,
      signal,
      execution: position.execution,
      metadata: position.metadata,
      notes: position.record?.notes,
      log: taskLoggerOf(position, (record) => position.log(record)),
      emit: (name: string, data: unknown) =>
        void (signal.aborted || position.announce({ type: 'task.event', name, data })),
      annotate: (fields: object) => void (signal.aborted || position.annotate(fields)),
    };
    this.#caller = caller;
  }

  get busy(): boolean {
    return this.#running.size > 0;
  }

  async call({ service, method, value }: Request & { type: 'host' }): Promise<unknown> {
    const handler: Handler = {};
    this.#running.add(handler);
    try {
      const { handlers, grace } = await this.services.find(service);
      this.#ended.signal.throwIfAborted();
      handler.grace = grace;
      let answer: unknown;
      this.position.enter(() => (answer = handlers[method]!(unseal(value) as never, this.#caller)));
      return await answer;
    } finally {
      handler.timer?.close();
      this.#running.delete(handler);
      this.listener.stopped(handler);
    }
  }

  /** The attempt has ended. */
  end(reason: Error): void {
    for (const handler of this.#running) {
      // One whose service is still loading never begins.
      if (handler.grace === undefined) this.#running.delete(handler);
      else this.#abandonIn(handler, handler.grace);
    }
    this.position.asCaller(() => this.#ended.abort(reason));
  }

  /** Cuts short the grace of the handlers that are stopping. */
  hasten(): void {
    if (this.#ended.signal.aborted) for (const handler of this.#running) this.#abandonIn(handler, 0);
  }

  #abandonIn(handler: Handler, ms: number): void {
    handler.timer?.close();
    handler.timer = startTimer(ms, () => {
      this.#running.delete(handler);
      this.listener.abandon(handler);
    });
  }
}
