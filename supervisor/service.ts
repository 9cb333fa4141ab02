import { toError } from './base/errors.js';
import { callback } from './base/options.js';
import type { LeafKind, Site } from './spec.js';

/** What the tree itself gives to an in-process child. */
export interface ServiceControls {
  /** Aborted when the child is asked to stop, or has exited. */
  readonly signal: AbortSignal;
  /** Ends this incarnation: cleanly, or as a crash when given an error. */
  readonly exit: (error?: unknown) => void;
}

/** What a layer above adds to a service's context, and how it follows the service's life. */
export interface ServiceExtension {
  readonly context: object;
  enter(phase: 'running' | 'stopping' | 'gone'): void;
  /** Ends what the service owns that must not outlive it, even if the service itself will not stop. Never rejects. */
  release(): Promise<void>;
}

interface ServiceOptions {
  start(context: ServiceControls): unknown;
  stop?(value: unknown): unknown;
}

/** In-process children: `{ start, stop? }`. */
export function serviceKind(extend?: (site: Site, intake: boolean) => ServiceExtension): LeafKind {
  return {
    kind: 'service',
    marker: 'start',
    rules: { start: callback(), stop: callback() },
    prepare: (options) => async (site) => {
      const service = options as unknown as ServiceOptions;
      const extension = extend?.(site, options.intake === true);
      const ended = new AbortController();
      site.signal.addEventListener('abort', () => ended.abort());

      const exit = (error?: unknown): void => {
        // Null is how Node's callbacks say "no error".
        site.exit(
          error === undefined || error === null
            ? { kind: 'clean' }
            : { kind: 'crashed', error: toError(error) },
        );
        ended.abort(error ?? undefined);
      };

      let value: unknown;
      try {
        value = await service.start({ ...extension?.context, signal: ended.signal, exit });
      } catch (error) {
        ended.abort(error);
        extension?.enter('gone');
        await extension?.release();
        throw error;
      }
      extension?.enter('running');

      return {
        value,
        async stop() {
          extension?.enter('stopping');
          ended.abort();
          try {
            await service.stop?.(value);
          } finally {
            extension?.enter('gone');
            await extension?.release();
          }
        },
        abandon: () => extension?.release(),
      };
    },
  };
}
