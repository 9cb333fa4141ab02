import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

/** What this process holds. Threads, descriptors and processes are counted on Linux only. */
export function holdings() {
  const list = (path) => (process.platform === 'linux' ? readdirSync(path) : []);
  const threads = list('/proc/self/task');
  const children = threads.flatMap(
    (thread) => readFileSync(`/proc/self/task/${thread}/children`, 'utf8').match(/\d+/g) ?? [],
  );
  const listeners = process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0);
  return {
    threads: threads.length,
    processes: children.length,
    descriptors: list('/proc/self/fd').length,
    listeners,
  };
}

/** What this process's descriptors lead to. */
export function openFiles() {
  if (process.platform !== 'linux') return [];
  return readdirSync('/proc/self/fd').flatMap((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`);
    } catch {
      // It was the one that listed them.
      return [];
    }
  });
}
