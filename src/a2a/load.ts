import { importPeer } from '../shared/peer.js';

/** Imports a module of ours that stands on the SDK, which is an optional peer. */
export function withSdk<Module>(load: () => Promise<Module>): Promise<Module> {
  return importPeer('overtree/a2a', ['@a2a-js/sdk'], load);
}
