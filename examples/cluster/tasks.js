import { defineTask } from 'overtree';

function isPrime(n) {
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false;
  return n > 1;
}

export const countPrimes = defineTask({
  name: 'countPrimes',
  module: import.meta.url,
  // The only line that moves it to the cluster.
  pool: 'far',
  timeout: '30s',
  retry: { attempts: 3, on: ['crashed'] },
  run({ from, to }, ctx) {
    ctx.emit('counting', { pid: process.pid });
    let primes = 0;
    for (let n = from; n < to; n++) if (isPrime(n)) primes++;
    return { primes, pid: process.pid };
  },
});
