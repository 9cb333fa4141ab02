import { lazyImport } from '../shared/lazy-import.js';
import { importPeer } from '../shared/peer.js';

/** Gives a function that imports a module of ours that stands on the SDK, which is an optional peer. */
export function withSdk<Module extends object>(load: () => Promise<Module>): () => Promise<Module> {
  const importModule = lazyImport(load);
  return () => importPeer('overtree/a2a', ['@a2a-js/sdk'], importModule);
}
