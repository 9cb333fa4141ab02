import { BY_THREAD } from '../values/values.js';
import { Channel } from '../wire/channel.js';
import { Gate } from '../wire/gate.js';
import { Lookout } from '../wire/lookout.js';
import type { Handover } from '../wire/protocol.js';
import { explainThreadLimits } from './hooks/thread-limits.js';
import { Server } from './server.js';

/** The one piscina task of a thread. It returns at once; the listener on the bell keeps the thread alive. */
export default function takeOver({ channel: end, gate }: Handover): void {
  explainThreadLimits();
  const channel = new Channel(end, true, (frame) => server.receive(frame));
  const poll = (): void => {
    if (channel.poll(lookout.awake)) server.work();
  };
  const lookout = new Lookout(poll);
  const server = new Server({
    sink: channel,
    lookout,
    gate: new Gate(gate),
    crossing: BY_THREAD,
    memoryLimitMb: Infinity,
    memoryMb() {
      const { heapTotal, external } = process.memoryUsage();
      return (heapTotal + external) / 2 ** 20;
    },
  });
  end.bell.on('message', poll);
  server.ready();
}
