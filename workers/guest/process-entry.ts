import { writeSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import threads from 'node:worker_threads';
import { ignore } from '../../supervisor/base/deferred.js';
import { killGroup } from '../util/process-group.js';
import { FrameReader } from '../wire/frame-reader.js';
import type { Sink } from '../wire/frame-writer.js';
import { Gate } from '../wire/gate.js';
import { Lookout } from '../wire/lookout.js';
import { readFrames } from '../wire/pipe.js';
import { Pipe } from '../wire/protocol.js';
import { BY_BYTES } from '../values/values.js';
import { Server } from './server.js';

const memoryLimitMb = Number(process.argv.pop()) || Infinity;
const gate = new Gate();
const die = (): void => killGroup(process.pid);

// It gets no flags and no environment, so that no preload of the user's runs in it.
const watchdog = new threads.Worker(new URL('watchdog.js', import.meta.url), {
  workerData: { gate: gate.memory, memoryLimitMb },
  execArgv: [],
  env: {},
});

const sink: Sink = {
  write(bytes, start, end) {
    try {
      while (start < end) start += writeSync(Pipe.Up, bytes, start, end - start);
    } catch {
      die();
    }
  },
  flush: ignore,
};

const server = new Server({
  sink,
  lookout: new Lookout(ignore),
  gate,
  crossing: BY_BYTES,
  memoryLimitMb,
  memoryMb: () => process.memoryUsage.rss() / 2 ** 20,
  setWorkerData(workerData) {
    Object.assign(threads, { workerData });
    syncBuiltinESMExports();
  },
});

const reader = new FrameReader((frame) => server.receive(frame));
readFrames({ fd: Pipe.Down }, reader, () => server.work())
  .on('error', die)
  .on('close', die);

// No task may start before there is someone to stop it.
watchdog.once('message', () => server.ready()).on('error', die);
