import { streamed } from 'overtree';
import t from 'tap';
import { caller, redis, skip } from '../../fixtures/cluster/support.js';
import { drain, gather, numbers, range, SOURCES } from '../../fixtures/streams.js';
import { failure } from '../../support/index.js';

t.test(
  'a Redis pool refuses a stream, and streamed input, whose source is left unread',
  { skip },
  async (t) => {
    const sup = await caller(t, (await redis(t)).at);
    const stream = sup.stream(numbers);
    t.match([await drain(stream), stream.status], [{ error: { message: /cannot be streamed/ } }, 'rejected']);
    const source = SOURCES.node(3);
    t.match(await failure(sup.run(gather, streamed(source))), {
      code: 'ERR_NOT_CLONEABLE',
      message: /another machine/,
    });
    t.strictSame(await drain(source), { items: range(3) });
  },
);
