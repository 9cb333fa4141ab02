import { receiveMessageOnPort } from 'node:worker_threads';
import { FrameReader, FrameWriter } from '../wire/frames.js';
import { Gate } from '../wire/gate.js';
import type { Handover } from '../wire/protocol.js';
import { Ring } from '../wire/ring.js';
import { BY_THREAD, type Parcel } from '../wire/values.js';
import { Server } from './server.js';

/** The one piscina task of a thread. It returns at once; the listener on `frames` keeps the thread alive. */
export default function takeOver({ frames, parcels, ring: ringMemory, gate }: Handover): void {
  const ring = new Ring(ringMemory);
  const wakeHost = (): void => frames.postMessage(null);
  const writer = new FrameWriter({
    write: (bytes, length) => ring.write(bytes, length, wakeHost),
    parcel: (parcel) => parcels.postMessage(parcel, parcel.transferList),
  });
  const server = new Server({
    writer,
    gate: new Gate(gate),
    crossing: BY_THREAD,
    memoryLimitMb: Infinity,
    memoryMb() {
      const { heapTotal, external } = process.memoryUsage();
      return (heapTotal + external) / 2 ** 20;
    },
  });
  const reader = new FrameReader(
    (frame) => server.receive(frame),
    () => receiveMessageOnPort(parcels)!.message as Parcel,
  );
  frames.on('message', (batch: string | ArrayBuffer) => {
    reader.push(typeof batch === 'string' ? Buffer.from(batch, 'latin1') : Buffer.from(batch));
    server.work();
  });
  server.ready();
}
