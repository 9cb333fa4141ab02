import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';

/**
 * A file of 32-bit numbers that task bodies append to, from every thread and process. An append is one system
 * call, so it is whole, and no kill can take it back.
 */
export function sign(file, id) {
  const fd = openSync(file, 'a');
  writeSync(fd, Uint32Array.of(id));
  closeSync(fd);
}

/** How many times each id below `size` was signed. */
export function tally(file, size) {
  const bytes = readFileSync(file);
  const counts = new Uint8Array(size);
  for (let at = 0; at < bytes.length; at += 4) counts[bytes.readUInt32LE(at)]++;
  return counts;
}
