import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type { QuickJSSyncVariant, QuickJSWASMModule } from 'quickjs-emscripten-core';
import { ownFile } from '../../extension.js';
import { LIMITS, MIB } from '../limits.js';
import { workflowPeer } from '../peers.js';

// Its types come with the DOM's.
declare const WebAssembly: {
  compile(bytes: Uint8Array): Promise<object>;
  Memory: new (pages: { initial: number; maximum: number }) => { grow(pages: number): number };
};

const PAGE_BYTES = 64 * 1024;
/** What the QuickJS build asks for at the start. */
const INITIAL_BYTES = 16 * MIB;

export interface Instance {
  readonly quickjs: QuickJSWASMModule;
  /** `exhausted` is set once it has been refused more. */
  readonly memory: { readonly exhausted: boolean };
  /** The text of assets/guest.js. */
  readonly guest: string;
}

/** Code only, with no state. Compiling it again for each run would take longer than most runs do. */
const loadCode = workflowPeer(async () => {
  const core = await import('quickjs-emscripten-core');
  const build = (await import('@jitl/quickjs-wasmfile-release-sync'))
    .default as unknown as QuickJSSyncVariant;
  // The build would import these at its first use, with no check for descriptors.
  await Promise.all([build.importFFI(), build.importModuleLoader()]);
  const wasm = createRequire(import.meta.url).resolve('@jitl/quickjs-wasmfile-release-sync/wasm');
  const wasmModule = await WebAssembly.compile(await readFile(wasm));
  return {
    core,
    build,
    wasmModule,
    guest: await readFile(ownFile('src/workflow/assets/guest.js'), 'utf8'),
  };
});

/** A new instance of QuickJS, in a memory of its own. */
export async function instantiate(): Promise<Instance> {
  const { core, build, wasmModule, guest } = await loadCode();
  const memory = cappedMemory();
  const variant = core.newVariant(build, { wasmModule, wasmMemory: memory });
  return { quickjs: await core.newQuickJSWASMModuleFromVariant(variant), memory, guest };
}

/** QuickJS's own memory limit does not hold in this build. The maximum of a WebAssembly memory does. */
function cappedMemory(): Instance['memory'] {
  class CappedMemory extends WebAssembly.Memory {
    exhausted = false;

    override grow(pages: number): number {
      // Refused a generous amount, the allocator asks for less, so it is the last answer that counts.
      this.exhausted = true;
      const before = super.grow(pages);
      this.exhausted = false;
      return before;
    }
  }
  return new CappedMemory({ initial: INITIAL_BYTES / PAGE_BYTES, maximum: LIMITS.sandboxBytes / PAGE_BYTES });
}
