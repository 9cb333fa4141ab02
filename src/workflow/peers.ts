import type * as Yaml from 'yaml';
import { lazyImport } from '../shared/lazy-import.js';
import { importPeer } from '../shared/peer.js';

const PEERS = ['yaml', 'quickjs-emscripten-core', '@jitl/quickjs-wasmfile-release-sync'];

/** Gives a function that imports some of the three peers. Whichever is missing, the error names them all. */
export function workflowPeer<Module extends object>(load: () => Promise<Module>): () => Promise<Module> {
  const importModule = lazyImport(load);
  return () => importPeer('overtree/workflow', PEERS, importModule);
}

export const importYaml: () => Promise<typeof Yaml> = workflowPeer(() => import('yaml'));
