import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { posix } from 'node:path';

let counted: number | undefined;

/** How many CPUs this process may use. */
export function usableCpus(): number {
  return (counted ??= countCpus());
}

/** Node 20 counts the machine's, whatever a container's quota. */
export function countCpus(root = '/', visible = availableParallelism()): number {
  const read = (...path: string[]): string => {
    try {
      return readFileSync(posix.join(root, ...path), 'utf8');
    } catch {
      return '';
    }
  };

  const limits = [
    `${read('sys/fs/cgroup/cpu/cpu.cfs_quota_us')} ${read('sys/fs/cgroup/cpu/cpu.cfs_period_us')}`,
  ];
  // Under cgroup v2 the quota may be set on any ancestor of our group.
  for (
    let group = /^0::(\/.*)$/m.exec(read('proc/self/cgroup'))?.[1] ?? '/';
    ;
    group = posix.dirname(group)
  ) {
    limits.push(read('sys/fs/cgroup', group, 'cpu.max'));
    if (group === '/') break;
  }

  const quotas = limits.map((limit) => {
    const [quota = NaN, period = NaN] = limit.trim().split(/\s+/).map(Number);
    return quota / period;
  });
  return Math.max(1, Math.floor(Math.min(visible, ...quotas.filter((quota) => quota > 0))));
}
