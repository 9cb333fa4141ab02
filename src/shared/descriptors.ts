/** For steps that Node cannot recover from if they find no file descriptor free. */
import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';

/** Whether `error` says that the process, or the whole system, is out of descriptors. */
export function isShortage(error: unknown): boolean {
  const { code } = Object(error) as { code?: unknown };
  return code === 'EMFILE' || code === 'ENFILE';
}

/** Whether `count` descriptors are free at this moment. Another thread may take them at the next. */
export function hasDescriptors(count: number): boolean {
  const taken: number[] = [];
  try {
    while (taken.length < count) taken.push(openSync(devNull, 'r'));
    return true;
  } catch (error) {
    // Any other refusal, such as that of the permission model, says nothing about them.
    return !isShortage(error);
  } finally {
    for (const descriptor of taken) closeSync(descriptor);
  }
}
