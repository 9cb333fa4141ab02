import { serviceKind, type ServiceControls } from '../../../supervisor/service.js';
import type { LeafKind } from '../../../supervisor/spec.js';
import { methodProxy, type Caller } from '../../../workers/context/caller.js';
import type { Dispatcher } from '../../../workers/context/dispatch.js';
import type { Exec } from '../../../workers/context/exec.js';
import { runOwned } from '../../../workers/context/handle.js';
import { createTaskLogger, type TaskLogger } from '../../../workers/context/log.js';
import { stream } from '../../../workers/context/stream.js';
import { cancelAll, type Cancellable } from '../../../workers/util/cancel-all.js';
import type { Calls } from '../call/calls.js';
import type { Logs } from '../observe/logs.js';
import { ServicePrograms } from './service-programs.js';

/** What an in-process child's `start` gets. Calls made with `run` and `stream` are cancelled once the child has stopped. */
export interface ServiceContext extends ServiceControls, Pick<Caller, 'run' | 'stream' | 'get' | 'actor'> {
  readonly log: TaskLogger;
  /** Runs a program, with no shell. It and all that it starts die when it exits, or once the child has stopped. */
  readonly exec: Exec;
}

/** `{ start, stop? }`, with a context that can call tasks and reach the rest of the tree. @internal */
export function serviceChild(
  calls: Pick<Calls, 'open' | 'reach'>,
  logs: Pick<Logs, 'write'>,
  awaitAtStop: (gone: Promise<unknown>) => void,
): LeafKind {
  const { reach } = calls;
  return serviceKind((site) => {
    const { path } = site;
    const programs = new ServicePrograms(site, awaitAtStop);
    let phase: 'starting' | 'running' | 'stopping' | 'gone' = 'starting';
    // While it starts or stops, its supervisor can restart nobody, so it must not wait for that.
    const mayWait = (): boolean => phase === 'running';
    const open = new Set<Cancellable>();
    const hasStopped = (): Error => new Error(`Child "${path}", which called it, has stopped.`);

    const dispatcher: Dispatcher = {
      serial: reach.serial,
      submit(task, input, options, observer) {
        if (phase === 'gone') options = { ...options, signal: AbortSignal.abort(hasStopped()) };
        const call = calls.open(task, input, options, observer, {
          kind: 'service',
          late: phase !== 'running',
          mayWait,
        });
        open.add(call);
        call.whenReleased(() => open.delete(call));
        return call;
      },
    };

    const context: Omit<ServiceContext, 'signal' | 'exit'> = {
      log: createTaskLogger({ path }, (record) => logs.write(record)),
      run: (task, ...[input, options]) => runOwned(dispatcher, task, input, options) as Promise<never>,
      stream: (task, ...[input, options]) => stream(dispatcher, task, input, options) as never,
      exec: programs.exec,
      get: (other) => reach.get(other) as never,
      actor: (other, key) =>
        methodProxy((method, args) => reach.callActor(other, key, method, args, { mayWait: mayWait() })),
    };

    return {
      context,
      release: () => programs.end(),
      enter(next) {
        phase = next;
        if (phase === 'gone' && open.size > 0) void cancelAll([...open].reverse(), hasStopped());
      },
    };
  });
}
