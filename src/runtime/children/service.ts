import { serviceKind } from '../../../supervisor/service.js';
import type { LeafKind } from '../../../supervisor/spec.js';
import { methodProxy } from '../../../workers/context/caller.js';
import type { Control, Dispatcher } from '../../../workers/context/dispatch.js';
import { runOwned } from '../../../workers/context/handle.js';
import { createTaskLogger } from '../../../workers/context/log.js';
import type { ServiceContext } from '../../define-child.js';
import type { Runtime } from '../runtime.js';

/** `{ start, stop? }`, with a context that can call tasks and reach the rest of the tree. */
export function serviceChild(runtime: Runtime): LeafKind {
  return serviceKind(({ path }) => {
    let phase: 'starting' | 'running' | 'stopping' | 'gone' = 'starting';
    // While it starts or stops, its supervisor can restart nobody, so it must not wait for that.
    const patient = (): boolean => phase === 'running';
    const calls = new Set<Control>();
    const hasStopped = (): Error => new Error(`Child "${path}", which called it, has stopped.`);

    const dispatcher: Dispatcher = {
      serial: runtime.serial,
      submit(task, input, options, observer) {
        if (phase === 'gone') options = { ...options, signal: AbortSignal.abort(hasStopped()) };
        // Its `stop` runs after the drain, and may have something to flush.
        const call = runtime.open(task, input, options, observer, { late: phase !== 'running', patient });
        if (call.state !== 'settled') calls.add(call);
        call.onReleased = () => calls.delete(call);
        return call;
      },
    };

    const context: Omit<ServiceContext, 'signal' | 'exit'> = {
      log: createTaskLogger({ path }, (record) => runtime.logs.write(record)),
      run: (task, ...[input, options]) => runOwned(dispatcher, task, input, options) as Promise<never>,
      get: (other) => runtime.tree.directory.get(other) as never,
      actor: (other) =>
        methodProxy((method, args) => runtime.tree.actors.call(other, method, args, { patient: patient() })),
    };

    return {
      context,
      enter(next) {
        phase = next;
        if (phase === 'gone') for (const call of [...calls].reverse()) call.cancel(hasStopped());
      },
    };
  });
}
