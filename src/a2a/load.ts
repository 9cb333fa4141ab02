import { loadTimeouts } from '../../supervisor/base/wait.js';
import { lazyImport } from '../shared/lazy-import.js';
import { importPeer } from '../shared/peer.js';

/** Gives a function that imports a module of ours that stands on the SDK, which is an optional peer. */
export function withSdk<Module extends object>(load: () => Promise<Module>): () => Promise<Module> {
  const importModule = lazyImport(() => {
    // Cancelling and closing need it, perhaps when no descriptor is free. The supervisor loads another copy.
    loadTimeouts();
    return load();
  });
  return () => importPeer('overtree/a2a', ['@a2a-js/sdk'], importModule);
}
