// A task of an agent's shape, so that the example needs no model. An agent from defineAgent() is served alike.
import { defineTask } from 'overtree';

export const factoriser = defineTask({
  name: 'factoriser',
  description: 'Finds the prime factors of a whole number',
  module: import.meta.url,
  isolation: 'thread',
  run({ query }, ctx) {
    const factors = [];
    const found = (factor) => {
      ctx.emit('agent.text', { delta: `${factors.length > 0 ? ' ×' : `${query} =`} ${factor}` });
      factors.push(String(factor));
    };
    let rest = BigInt(query);
    for (let divisor = 2n; divisor * divisor <= rest; divisor++) {
      for (; rest % divisor === 0n; rest /= divisor) found(divisor);
    }
    if (rest > 1n) found(rest);
    return { text: `${query} = ${factors.join(' × ')}`, outputs: { factors } };
  },
});
