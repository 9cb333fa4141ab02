// Calls under limits, and calls of a keyed actor, among some that throw, spin, exit or are cancelled.
import { optionsFor, picker } from '../plan.js';
import { LIMIT, limitedDeed } from '../tasks.js';

const KEYS = 8;
export const KEYED_CALLS = 160;

/** The most of these spans of time that overlap. */
function mostAtOnce(spans) {
  return Math.max(
    0,
    ...spans.map(({ from }) => spans.filter((other) => other.from <= from && from < other.to).length),
  );
}

/** The values of the calls that succeeded, for each key, in the order in which the calls were made. */
function valuesByKey(plans, ends) {
  const values = Array.from({ length: KEYS }, () => []);
  for (const [index, { status, value }] of ends.entries())
    if (status === 'ok') values[plans[index].key].push(value);
  return values;
}

export async function runLimited({ calls, judge, injected }, random) {
  const pick = picker(random);
  const plans = Array.from({ length: KEYED_CALLS }, (_, index) => {
    const does = index % 40 === 20 ? pick('loop', 'exit') : index % 10 === 5 ? 'throw' : 'span';
    const key = Math.floor(KEYS * random());
    const options = { ...optionsFor(pick('thread', 'process'), does), key };
    return {
      task: limitedDeed,
      does,
      key,
      options,
      cancelAfter: index % 16 === 3 ? 50 * random() : undefined,
    };
  });
  const spans = valuesByKey(plans, await Promise.all(plans.map((plan) => calls.make(plan))));
  if (mostAtOnce(spans.flat()) > LIMIT) judge.hearBreach("a task's limit was passed");
  if (spans.some((ofKey) => ofKey.some(({ from }, index) => from < ofKey[index - 1]?.to)))
    judge.hearBreach("a key's calls overlapped, or were out of order");
  injected('rounds of limited calls');
}

/** One call ends its worker. That may cost each key on it the call that was running, and nothing more. */
export async function runKeyedActor({ calls, judge, injected }, random) {
  const exitAt = Math.floor(KEYED_CALLS * random());
  const plans = Array.from({ length: KEYED_CALLS }, (_, index) => ({
    actor: 'keyed',
    key: Math.floor(KEYS * random()),
    does: index === exitAt ? 'exit' : 'count',
  }));
  const ends = await Promise.all(plans.map((plan) => calls.make(plan)));
  const lost = [...ends.keys()].filter((index) => ends[index].code === 'ERR_WORKER_CRASH');
  if (
    new Set(lost.map((index) => plans[index].key)).size < lost.length ||
    lost.some((index) => ends[index].pool !== ends[exitAt].pool)
  )
    judge.hearBreach("a keyed actor's crash cost calls that were not running in its worker");
  // A count goes on from the last, or starts again with a new object.
  const follows = ({ count, born }, last) =>
    born === last.born ? count === last.count + 1 : born > last.born && count === 1;
  if (
    !valuesByKey(plans, ends).every((ofKey) =>
      ofKey.slice(1).every((value, index) => follows(value, ofKey[index])),
    )
  )
    judge.hearBreach("a keyed actor's calls were out of order, or its key had two objects");
  injected("deaths of a keyed actor's worker");
}
