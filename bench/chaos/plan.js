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

/** Chooses what each call does. `faults` is the share of calls that cost a worker. */
export function planner(random, faults) {
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];

  function deed(isolation, faultShare) {
    const roll = random();
    if (roll < faultShare) return pick('loop', 'exit', 'stray', ...(isolation === 'process' ? ['hog'] : []));
    if (roll < faultShare + 0.01) return 'throw';
    return roll < faultShare + 0.012 ? 'nap' : 'add';
  }

  const options = (isolation, does) => ({
    isolation,
    timeout: does === 'loop' ? 20 : 60_000,
    grace: does === 'loop' ? 5 : 5000,
  });

  return () => {
    const isolation = pick('thread', 'process');
    const roll = random();
    if (roll < 0.01) {
      const does =
        random() < faults * 5
          ? pick('exit', isolation === 'process' ? 'hog' : 'loop')
          : pick('add', 'add', 'throw');
      return { actor: isolation, does };
    }
    const common = { cancel: random() < 0.01, priority: random() < 0.01 ? 1 : 0 };
    if (roll < 0.03) {
      const place = pick('thread', 'process', 'inline', 'auto');
      const does = deed(place, place === 'thread' || place === 'process' ? faults * 5 : 0);
      const child = { does, options: place === 'auto' ? {} : options(place, does) };
      return { ...common, does: 'parent', child, options: options(isolation) };
    }
    const does = deed(isolation, faults);
    return { ...common, does, options: options(isolation, does) };
  };
}
