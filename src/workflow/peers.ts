import type * as Yaml from 'yaml';
import { importPeer } from '../shared/peer.js';

const PEERS = ['yaml', 'quickjs-emscripten-core', '@jitl/quickjs-wasmfile-release-sync'];

/** Imports one of the three peers. Whichever is missing, the error names them all. */
export function importWorkflowPeer<Module>(load: () => Promise<Module>): Promise<Module> {
  return importPeer('overtree/workflow', PEERS, load);
}

export function importYaml(): Promise<typeof Yaml> {
  return importWorkflowPeer(() => import('yaml'));
}
