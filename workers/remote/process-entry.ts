import { writeSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { Socket } from 'node:net';
import threads from 'node:worker_threads';
import { killGroup } from '../process-group.js';
import { FrameReader, FrameWriter } from '../wire/frames.js';
import { Gate } from '../wire/gate.js';
import { Pipe } from '../wire/protocol.js';
import { BY_BYTES } from '../wire/values.js';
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

const writer = new FrameWriter({
  write(bytes, length) {
    try {
      for (let done = 0; done < length;) done += writeSync(Pipe.Up, bytes, done, length - done);
    } catch {
      die();
    }
  },
});

const server = new Server({
  writer,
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
new Socket({ fd: Pipe.Down, readable: true, writable: false })
  .on('data', (chunk: Buffer) => {
    reader.push(chunk);
    server.work();
  })
  .on('error', die)
  .on('close', die);

// No task may start before there is someone to stop it.
watchdog.once('message', () => server.ready()).on('error', die);
