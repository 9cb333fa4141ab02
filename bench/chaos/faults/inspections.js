// Being looked at excuses nothing: a worker has to go on unharmed, whatever it was doing.
const PROFILE_MS = 100;
const MAY_HAPPEN = ['ERR_WORKER_NOT_FOUND', 'ERR_NOT_INSPECTABLE'];

/** Takes the stack of every worker, and a profile of one. */
export async function inspectWorkers({ sup, injected }, random) {
  const ids = sup.health().pools.flatMap(({ workers }) => workers.map(({ id }) => id));
  const looks = ids.map((id) => sup.inspect(id).then(() => injected('inspections')));
  const profile = sup.profile(ids[Math.floor(ids.length * random())] ?? 'none', { duration: PROFILE_MS });
  for (const { reason } of await Promise.allSettled([...looks, profile]))
    if (reason && !MAY_HAPPEN.includes(reason.code)) throw reason;
}
