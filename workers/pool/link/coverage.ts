/** A worker that dies with the host writes no coverage. So under a coverage tool, the host's exit waits for them. */

const PATIENCE_MS = 2000;
const POLL_MS = 10;

export interface MeasuredProcess {
  /** Has it write its coverage, and die. */
  hangUp(): void;
  isAlive(): boolean;
}

const measured = new Set<MeasuredProcess>();

/** Returns a function to call when the process has exited. */
export function collectAtExit(worker: MeasuredProcess): () => void {
  if (measured.size === 0) process.on('exit', collect);
  measured.add(worker);
  return () => {
    measured.delete(worker);
    if (measured.size === 0) process.off('exit', collect);
  };
}

function collect(): void {
  const workers = [...measured];
  for (const worker of workers) worker.hangUp();
  const cell = new Int32Array(new SharedArrayBuffer(4));
  for (let waited = 0; waited < PATIENCE_MS && workers.some((worker) => worker.isAlive()); waited += POLL_MS)
    Atomics.wait(cell, 0, 0, POLL_MS);
}
