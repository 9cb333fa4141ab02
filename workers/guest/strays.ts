import { toError } from '../../supervisor/base/errors.js';
import { contexts } from '../context/context.js';
import { ToHost, type Stray } from '../wire/protocol.js';
import { LENIENTLY, pack } from '../values/values.js';
import type { GuestAttempt } from './attempt.js';
import type { Server } from './server.js';

/** The attempt whose code is running, or whose timer or promise this is. */
function currentScope(): GuestAttempt | undefined {
  return contexts.getStore()?.uplink as GuestAttempt | undefined;
}

/** Finds whom to blame for an uncaught exception, an unhandled rejection or a `process.exit`. */
export function catchStrays(server: Server): void {
  let latest: { thrown: unknown } | undefined;
  const report = (thrown: unknown): void => {
    const error = toError(thrown);
    const scope = currentScope();
    // In a thread, Node 22 reports a timer's exception a second time, without its context.
    const repeated = !scope && latest !== undefined && latest.thrown === thrown;
    latest = repeated ? undefined : { thrown };
    if (repeated) return;
    server.tainted = true;
    if (scope ? !scope.context.ended : server.scopes.size > 0) {
      // With no owner to be found, it may have been what a running task was waiting for.
      server.post(ToHost.Uncaught, scope?.holder.ticket ?? 0, 0, 0, pack(error));
    } else if (!scope && server.failLoad) {
      server.failLoad(error);
    } else {
      const stray: Stray = { error, execution: scope?.execution, metadata: scope?.metadata };
      server.post(ToHost.Stray, 0, 0, 0, pack(stray, LENIENTLY));
    }
  };
  process.on('uncaughtException', report).on('unhandledRejection', report);

  const exit = process.exit.bind(process);
  process.exit = (code) => {
    const scope = currentScope();
    // The worker is no longer that task's to end. Thrown, this is reported as a stray.
    if (scope?.context.ended)
      throw new Error(`Task "${scope.name}" called process.exit(${code ?? ''}) after it had ended.`);
    server.postNow(ToHost.Exiting, scope?.holder.ticket ?? 0, Number(code ?? process.exitCode ?? 0));
    return exit(code);
  };
}
