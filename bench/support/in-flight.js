/** Calls `add` with `inFlight` calls always under way, for `ms` or as many `calls`, and gives the calls per second. */
export async function keepInFlight({ inFlight, ms, calls = Infinity }, add) {
  let submitted = 0;
  let over = false;
  const began = performance.now();
  const caller = async () => {
    do {
      const turn = submitted++;
      if ((await add({ a: turn, b: 1 })) !== turn + 1) throw new Error('A call gave a wrong result.');
      // A reading of the clock would show in the time of a tiny task.
      if (turn % 64 === 0) over ||= turn >= calls || performance.now() - began > ms;
    } while (!over);
  };
  await Promise.all(Array.from({ length: inFlight }, caller));
  return (1000 * submitted) / (performance.now() - began);
}
