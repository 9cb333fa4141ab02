/**
 * A thread in every process worker, for what has to be done while the main thread spins: dying with the host,
 * keeping to `memoryMb`, and working the gate and the inspector on the host's behalf.
 */
import { writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { ignore } from '../../supervisor/base/deferred.js';
import { killGroup } from '../programs/process-group.js';
import { Gate } from '../wire/gate.js';
import { Pipe } from '../wire/protocol.js';
import type { InspectorRequest } from '../wire/sighting.js';
import { WatchdogInspector } from './watchdog-inspector.js';

const POLL_MS = 10;
/** It takes at least this much growth to make another look worthwhile. */
const LEAST_GROWTH_MB = 2;

const {
  gate: memory,
  memoryLimitMb,
  mayInspect,
} = workerData as { gate: SharedArrayBuffer; memoryLimitMb: number; mayInspect: boolean };
const gate = new Gate(memory);
const inspector = new WatchdogInspector(mayInspect);
const die = (): void => killGroup(process.pid);
const host = new Socket({ fd: Pipe.ToWatchdog }).on('error', die).on('end', die);

createInterface(host).on('line', (line) => {
  const [order, number] = line.split(' ');
  if (order === 'abort') gate.abort(Number(number));
  else if (order === 'hold') gate.hold(Number(number));
  else if (order === 'inspect') void relay(line.slice(order.length));
  else if (order === 'disconnect') inspector.disconnect();
  else say(String(gate.recall(Number(number))));
});

function say(line: string): void {
  writeSync(Pipe.FromWatchdog, `${line}\n`);
}

async function relay(request: string): Promise<void> {
  const reply = await inspector.relay(JSON.parse(request) as InspectorRequest);
  host.write(`${JSON.stringify(reply)}\n`);
}

function residentMb(): number {
  try {
    return process.memoryUsage.rss() / 2 ** 20;
  } catch {
    // It takes a file descriptor to find out.
    return NaN;
  }
}

/**
 * The kill waits for nothing, as a task can take megabytes in each millisecond. So its stack is taken on the way up,
 * each time that it has used half of the memory that it had left.
 */
async function keepToLimit(): Promise<void> {
  let lowMb = residentMb() || 0;
  let looking = false;
  for (;;) {
    await gate.whenBusy();
    await sleep(POLL_MS);
    const mb = residentMb();
    if (mb > memoryLimitMb) return say('memory');
    if (mb < lowMb) lowMb = mb;
    if (looking || !(mb - lowMb >= Math.max(memoryLimitMb - mb, LEAST_GROWTH_MB))) continue;
    lowMb = mb;
    looking = true;
    // After a failure it is not tried again.
    inspector
      .look()
      .then((sighting) => {
        looking = false;
        if (sighting) say(`seen ${JSON.stringify(sighting)}`);
      })
      .catch(ignore);
  }
}

if (memoryLimitMb !== Infinity) keepToLimit().then(die, die);
parentPort!.postMessage('watching');
