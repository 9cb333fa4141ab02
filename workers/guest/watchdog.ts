/**
 * A thread in every process worker, for what has to be done while the main thread spins: dying with the host,
 * keeping to `memoryMb`, and working the gate on the host's behalf.
 */
import { writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { killGroup } from '../programs/process-group.js';
import { Gate } from '../wire/gate.js';
import { Pipe } from '../wire/protocol.js';

const POLL_MS = 10;

const { gate: memory, memoryLimitMb } = workerData as { gate: SharedArrayBuffer; memoryLimitMb: number };
const gate = new Gate(memory);
const die = (): void => killGroup(process.pid);
const host = new Socket({ fd: Pipe.ToWatchdog }).on('error', die).on('end', die);

createInterface(host).on('line', (line) => {
  const [order, number] = line.split(' ');
  if (order === 'abort') gate.abort(Number(number));
  else if (order === 'hold') gate.hold(Number(number));
  else say(String(gate.recall(Number(number))));
});

function say(line: string): void {
  writeSync(Pipe.FromWatchdog, `${line}\n`);
}

function isOverLimit(): boolean {
  try {
    return process.memoryUsage.rss() > memoryLimitMb * 2 ** 20;
  } catch {
    // It takes a file descriptor to find out.
    return false;
  }
}

async function keepToLimit(): Promise<void> {
  do {
    await gate.whenBusy();
    await sleep(POLL_MS);
  } while (!isOverLimit());
  say('memory');
}

if (memoryLimitMb !== Infinity) keepToLimit().then(die, die);
parentPort!.postMessage('watching');
