import { closeSync, openSync } from 'node:fs';

/** Enough to start a worker, or to read the modules that one import asks for at once. */
const NEEDED = 16;

/** Whether `error` says that the process, or the whole system, is out of descriptors. */
export function isShortage(error: unknown): boolean {
  const { code } = Object(error) as { code?: unknown };
  return code === 'EMFILE' || code === 'ENFILE';
}

/** Whether `count` descriptors are free at this moment. Another thread may take them at the next. */
export function hasDescriptors(count: number): boolean {
  const taken: number[] = [];
  try {
    while (taken.length < count) taken.push(openSync(process.execPath, 'r'));
    return true;
  } catch (error) {
    // Any other refusal, such as that of the permission model, says nothing about them.
    return !isShortage(error);
  } finally {
    for (const descriptor of taken) closeSync(descriptor);
  }
}

/**
 * Throws if descriptors are short. Ask before loading code: Node would report the module as missing, and remember
 * that for as long as the thread lives.
 */
export function needDescriptors(): void {
  if (hasDescriptors(NEEDED)) return;
  const message = 'The process is out of file descriptors (EMFILE). Look for a leak, or raise "ulimit -n".';
  throw Object.assign(new Error(message), { code: 'EMFILE' });
}
