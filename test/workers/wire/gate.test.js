import t from 'tap';
import { LAST_TICKET, nextLocalTicket } from '#dist/workers/wire/gate.js';

t.test('local tickets stay negative and within 32 bits for ever', async (t) => {
  t.strictSame([0, -1, 1 - LAST_TICKET, -LAST_TICKET].map(nextLocalTicket), [-1, -2, -LAST_TICKET, -1]);
  t.equal(-LAST_TICKET | 0, -LAST_TICKET);
});
