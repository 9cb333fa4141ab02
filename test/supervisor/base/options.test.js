import { backoffDelay } from '#dist/supervisor/base/backoff.js';
import { duration, formatDuration } from '#dist/supervisor/base/duration.js';
import t from 'tap';

t.test('a duration is milliseconds, Infinity, or text with a unit', async (t) => {
  const parsed = [250, Infinity, '250ms', '1.5s', '10m', '1h'].map((value) => duration(value, 'timeout'));
  t.strictSame(parsed, [250, Infinity, 250, 1500, 600_000, 3_600_000]);
  t.strictSame([250, 1500, 600_000].map(formatDuration), ['250ms', '1500ms', '10m']);
});

t.test('anything else is refused, with the option and the value', async (t) => {
  for (const value of ['5', '5 s', '1d', '', -1, NaN, null, {}, 2 ** 31]) {
    t.throws(() => duration(value, 'timeout'), {
      code: 'ERR_INVALID_OPTION',
      message: /^Option "timeout" must be .*; got /,
    });
  }
});

t.test('a backoff grows by its factor up to its maximum, and jitter stays within its share', async (t) => {
  const plain = { initial: 100, max: 500, factor: 2, jitter: 0 };
  t.strictSame(
    [1, 2, 3, 4, 5000].map((failures) => backoffDelay(plain, failures)),
    [100, 200, 400, 500, 500],
  );
  const delays = Array.from({ length: 200 }, () => backoffDelay({ ...plain, jitter: 0.2 }, 1));
  t.ok(delays.every((delay) => delay >= 80 && delay <= 120) && new Set(delays).size > 1);
});
