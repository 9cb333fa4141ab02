export type Strategy = 'one_for_one' | 'one_for_all' | 'rest_for_one' | 'simple_one_for_one';
export type Restart = 'permanent' | 'transient' | 'temporary';
export type AutoShutdown = 'never' | 'any_significant' | 'all_significant';

/** How a child ended by itself. A supervisor that gives up exits cleanly, as in OTP, but keeps the cause. */
export type Exit = { kind: 'clean'; error?: Error } | { kind: 'crashed'; error: Error };

/** Whether a child comes back after it exits. */
export function shouldRestart(restart: Restart, exit: Exit): boolean {
  return restart === 'permanent' || (restart === 'transient' && exit.kind === 'crashed');
}

/** The children that restart together with `child`, in start order. */
export function restartRange<Child>(strategy: Strategy, children: Iterable<Child>, child: Child): Child[] {
  if (strategy === 'one_for_all') return [...children];
  if (strategy !== 'rest_for_one') return [child];
  const all = [...children];
  return all.slice(all.indexOf(child));
}

/** Whether a supervisor is finished, now that a significant child has ended for good. */
export function shouldShutDown(autoShutdown: AutoShutdown, significantLeft: () => boolean): boolean {
  return autoShutdown === 'any_significant' || (autoShutdown === 'all_significant' && !significantLeft());
}
