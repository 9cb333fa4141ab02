// A file of 32-bit numbers that task bodies append to, from every thread and process. An append is one system call, so
// it is whole, and no kill can take it back.
import { openSync, readFileSync, writeSync } from 'node:fs';

let descriptor;

/** Call it before any worker starts: they find the ledger through their environment. */
export function openLedger(file) {
  process.env.CHAOS_LEDGER = JSON.stringify({ file, pid: process.pid, fd: openSync(file, 'a') });
}

/** Threads use the host's descriptor, so they can sign when none is free. A process opens its own, once. */
export function sign(id) {
  if (descriptor === undefined) {
    const { file, pid, fd } = JSON.parse(process.env.CHAOS_LEDGER);
    descriptor = pid === process.pid ? fd : openSync(file, 'a');
  }
  writeSync(descriptor, Uint32Array.of(id));
}

/** How many times each id below `size` was signed, up to 255. */
export function tally(file, size) {
  const bytes = readFileSync(file);
  const counts = new Uint8ClampedArray(size);
  for (let at = 0; at < bytes.length; at += 4) counts[bytes.readUInt32LE(at)]++;
  return counts;
}
