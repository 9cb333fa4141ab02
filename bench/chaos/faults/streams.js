// Streams that go in and out of a task, which then ends well, throws, exits or spins, or whose reader leaves.
import { streamed } from 'overtree';
import { optionsFor } from '../plan.js';
import { streamDeed } from './stream-task.js';

const ITEMS = 300;
const LOOP_TIMEOUT = 1000;
const highWaterMark = { items: 32, bytes: 2 ** 17 };

const KINDS = ['inline', 'thread', 'process'].flatMap((isolation) =>
  ['stream', 'left', 'streamThrow', ...(isolation === 'inline' ? [] : ['streamExit', 'streamLoop'])].map(
    (kind) => ({ isolation, kind }),
  ),
);
export const STREAM_CALLS = KINDS.length;

function* itemsOf(id) {
  for (let index = 0; index < ITEMS; index++)
    yield { id, index, bytes: Buffer.alloc(index % 50 === 0 ? 2 ** 16 : 8, index) };
}

/** Its outcome. A call that has got as far as its own ending must have delivered every item, and only one that is ok may end the loop. */
async function read({ sup, judge }, order, options, leaveAt) {
  const stream = sup.stream(streamDeed, { ...order, items: streamed(itemsOf(order.id)) }, options);
  let count = 0;
  let thrown;
  try {
    for await (const { id, index, bytes } of stream) {
      if (id !== order.id || index !== count++ || bytes.at(-1) !== index % 256)
        judge.hearBreach('a stream had a wrong item');
      if (count === leaveAt) break;
    }
  } catch (error) {
    thrown = error;
  }
  const outcome = await stream.outcome;
  if (count === leaveAt) return outcome;
  const { status, error } = outcome;
  const ownEnding =
    status === 'ok' || status === 'error' || error.reason === 'exit' || /streamLoop/.test(error.taskStack);
  if (thrown !== error) judge.hearBreach('a loop did not end as its call had');
  if (ownEnding && count < ITEMS) judge.hearBreach('a stream lost items');
  return outcome;
}

export async function runStreams(scene, random) {
  const plans = KINDS.map(({ isolation, kind }) => {
    const leaveAt = kind === 'left' ? 1 + Math.floor((ITEMS / 2) * random()) : undefined;
    const does = leaveAt ? 'stream' : kind;
    const timeout = does === 'streamLoop' ? { timeout: LOOP_TIMEOUT } : {};
    const options = { ...optionsFor(isolation, does), ...timeout, highWaterMark };
    return { does, options, cancelAfter: leaveAt, submit: (order) => read(scene, order, options, leaveAt) };
  });
  await Promise.all(plans.map((plan) => scene.calls.make(plan)));
}
