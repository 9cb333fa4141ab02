// Jest's and vitest's fake timers are in test/stacks.
import t from 'tap';
import { node } from '../../support/index.js';

for (const kind of ['sinon', 'node']) {
  for (const when of ['before', 'after']) {
    t.test(
      `the fake timers of ${kind}, installed ${when} it is loaded, hang nothing and drive every policy`,
      async (t) => {
        const { code, stdout, stderr } = await node(['test/fixtures/hosts/fake-timers.js', kind, when]);
        t.equal(code, 0, stderr);
        t.strictSame(JSON.parse(/^\{.*/m.exec(stdout)[0]), {
          sums: [3, 3, 3],
          timeouts: ['timeout killed', 'timeout killed'],
          deadlines: [true, false, 'timeout'],
          attempts: 2,
          breaker: ['open', 'half-open'],
          restarts: 3,
          stopped: 'stopped',
          restored: ['timeout', 3],
        });
      },
    );
  }
}
