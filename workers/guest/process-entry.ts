import { readFileSync, writeSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import threads from 'node:worker_threads';
import { ignore } from '../../supervisor/base/deferred.js';
import { killGroup } from '../programs/process-group.js';
import { mayInspect } from '../util/inspector-session.js';
import { ownFile } from '../util/own-files.js';
import { FrameReader } from '../wire/frame-reader.js';
import type { Sink } from '../wire/frame-writer.js';
import { Gate } from '../wire/gate.js';
import { Lookout } from '../wire/lookout.js';
import { readFrames } from '../wire/pipe.js';
import { Pipe } from '../wire/protocol.js';
import { BY_BYTES } from '../values/values.js';
import { Server } from './server.js';

const memoryLimitMb = Number(process.argv.pop()) || Infinity;
const exit = process.exit.bind(process);
const gate = new Gate();

function die(): void {
  try {
    if (process.env.NODE_V8_COVERAGE) process.getBuiltinModule('node:v8').takeCoverage();
  } finally {
    killGroup(process.pid);
  }
}

// pm2 and systemd signal every process of a service, and it is the host's part to drain. A handler, unlike an ignored
// signal, is not passed on to programs.
process.on('SIGINT', ignore).on('SIGTERM', ignore);

// It gets no flags and no environment, so that no preload of the user's runs in it. Without Yarn's, it could not read
// its own file out of an archive, so it gets the text.
const watchdog = new threads.Worker(readFileSync(ownFile('lib/cjs/watchdog.cjs'), 'utf8'), {
  eval: true,
  workerData: { gate: gate.memory, memoryLimitMb, mayInspect: mayInspect() },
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
watchdog
  .once('message', () => server.ready())
  .on('error', (error) => {
    // The host takes this line for the cause.
    writeSync(2, `Error in its watchdog thread: ${error.message}\n`);
    exit(1);
  });
