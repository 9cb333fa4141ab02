import { lazyPeer } from '../shared/peer.js';

/** Gives a function that imports a module of ours that stands on the SDK, which is an optional peer. */
export function withSdk<Module extends object>(load: () => Promise<Module>): () => Promise<Module> {
  return lazyPeer('overtree/a2a', ['@a2a-js/sdk'], load);
}
