// Each pool behind one interface: `run(name, input)` and `close()`. Only the library that is asked for is loaded.
// `timeout` and `memoryMb` are applied in the best way that each library has, and only the faults use them on peers.
import { join } from 'node:path';

const file = (name) => join(import.meta.dirname, name);

export const PEERS = {
  thread: ['piscina', 'tinypool', 'workerpool', 'poolifier'],
  process: ['tinypool', 'workerpool', 'poolifier', 'workerpool advanced'],
};

const signalFor = (timeout) => (timeout ? AbortSignal.timeout(timeout) : undefined);
const heapLimit = (memoryMb) => memoryMb && { resourceLimits: { maxOldGenerationSizeMb: memoryMb } };
const heapFlag = (memoryMb) => (memoryMb ? [`--max-old-space-size=${memoryMb}`] : []);

const OPENERS = {
  async overtree(place, { size, timeout = 30_000, memoryMb, spare }) {
    const [{ createSupervisor }, { default: tasks }] = await Promise.all([
      import('overtree'),
      import('./overtree-tasks.js'),
    ]);
    const pools =
      place === 'inline'
        ? {}
        : { [place]: { size, spare, memoryMb: place === 'process' ? memoryMb : undefined } };
    const sup = await createSupervisor({ pools, logger: false, defaults: { isolation: place, timeout } });
    return { run: (name, input) => sup.run(tasks[name], input), close: () => sup.stop(), sup };
  },

  async piscina(_, { size, timeout, memoryMb }) {
    const { Piscina } = await import('piscina');
    const pool = new Piscina({
      filename: file('work.js'),
      minThreads: size,
      maxThreads: size,
      recordTiming: false,
      ...heapLimit(memoryMb),
    });
    pool.on('error', () => {});
    return {
      run: (name, input) => pool.run(input, { name, signal: signalFor(timeout) }),
      close: () => pool.destroy(),
    };
  },

  async tinypool(place, { size, timeout, memoryMb }) {
    const { Tinypool } = await import('tinypool');
    const kind =
      place === 'thread' ? heapLimit(memoryMb) : { runtime: 'child_process', execArgv: heapFlag(memoryMb) };
    const pool = new Tinypool({ filename: file('work.js'), minThreads: size, maxThreads: size, ...kind });
    pool.on('error', () => {});
    return {
      run: (name, input) => pool.run(input, { name, signal: signalFor(timeout) }),
      close: () => pool.destroy(),
    };
  },

  async workerpool(place, { size, timeout, memoryMb, serialization }) {
    const { default: workerpool } = await import('workerpool');
    const limits = {
      workerThreadOpts: { ...heapLimit(memoryMb) },
      forkOpts: { execArgv: heapFlag(memoryMb), serialization },
    };
    const pool = workerpool.pool(file('workerpool-worker.js'), {
      workerType: place,
      minWorkers: size,
      maxWorkers: size,
      ...limits,
    });
    const run = (name, input) =>
      timeout ? pool.exec(name, [input]).timeout(timeout) : pool.exec(name, [input]);
    return { run, close: () => pool.terminate(true) };
  },

  'workerpool advanced': (place, options) =>
    OPENERS.workerpool(place, { ...options, serialization: 'advanced' }),

  async poolifier(place, { size, timeout, memoryMb }) {
    const { FixedClusterPool, FixedThreadPool } = await import('poolifier');
    const options = {
      workerOptions: { ...heapLimit(memoryMb) },
      settings: { execArgv: heapFlag(memoryMb) },
      errorHandler() {},
    };
    const pool = new (place === 'thread' ? FixedThreadPool : FixedClusterPool)(
      size,
      file('poolifier-worker.cjs'),
      options,
    );
    if (!pool.info.ready) await new Promise((resolve) => pool.emitter.once('ready', resolve));
    return {
      run: (name, input) => pool.execute(input, name, signalFor(timeout)),
      close: () => pool.destroy(),
    };
  },
};

export function openPool(library, place, options = {}) {
  return OPENERS[library](place, { size: 2, ...options });
}
