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

/** What is open now beyond `before`. Many descriptors have the same name, such as /dev/null, so each is matched once. */
export function openedSince(before) {
  const unmatched = [...before];
  return openFiles().filter((file) => {
    const index = unmatched.indexOf(file);
    if (index >= 0) unmatched.splice(index, 1);
    return index < 0;
  });
}
