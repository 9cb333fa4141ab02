/** A generator of numbers from 0 to 1 that depends on nothing but its seed. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

export const picker =
  (random) =>
  (...choices) =>
    choices[Math.floor(random() * choices.length)];

/**
 * A call on a frozen worker holds up the run until its timeout, so these are as short as a busy machine allows. One that
 * prints may wait for the host's output, and a parent may wait for a child that is frozen.
 */
const TIMEOUTS = { loop: 20, hog: 8000, print: 10_000, parent: 15_000, wide: 15_000 };
export const USUAL_TIMEOUT = 5000;

export const optionsFor = (isolation, does) => ({
  isolation,
  timeout: TIMEOUTS[does] ?? USUAL_TIMEOUT,
  grace: does === 'loop' ? 5 : 1000,
});

/** Chooses what each call does. `faults` is the share of calls that cost a worker, and half the share that are bulky. */
export function planner(random, faults) {
  const pick = picker(random);

  function deed(isolation, faultShare) {
    const roll = random();
    if (roll < faultShare) return pick('loop', 'exit', 'stray', ...(isolation === 'process' ? ['hog'] : []));
    if (roll < faultShare + 0.01) return 'throw';
    return roll < faultShare + 0.012 ? 'nap' : 'add';
  }

  function method(isolation) {
    const roll = random();
    if (roll < faults * 5) return pick('exit', isolation === 'process' ? 'hog' : 'loop');
    return roll < faults * 15 ? pick('bytes', 'text', 'oversize') : pick('add', 'add', 'throw');
  }

  return () => {
    const isolation = pick('thread', 'process');
    const roll = random();
    if (roll < 0.01) return { actor: isolation, does: method(isolation) };
    const common = {
      cancelAfter: random() < 0.01 ? Math.floor(7 * random()) : undefined,
      priority: random() < 0.01 ? 1 : 0,
    };
    if (roll < 0.03) {
      const place = pick('thread', 'process', 'inline', 'auto');
      const does = deed(place, place === 'thread' || place === 'process' ? faults * 5 : 0);
      const child = { does, options: place === 'auto' ? {} : optionsFor(place, does) };
      return { ...common, does: 'parent', child, options: optionsFor(isolation, 'parent') };
    }
    const does =
      roll < 0.03 + 2 * faults ? pick('bytes', 'text', 'oversize', 'print') : deed(isolation, faults);
    return { ...common, does, options: optionsFor(isolation, does) };
  };
}
