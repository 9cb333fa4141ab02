/** How each deed must end when nothing else interferes. */
const EXPECTED = {
  throw: (id, { status, message }) => status === 'error' && message === `thrown by ${id}`,
  exit: (_, { reason }) => reason === 'exit',
  loop: (_, { status }) => status === 'timeout',
  hog: (_, { reason }) => reason === 'memory',
};

const succeeded = (id, { status, value }) => status === 'ok' && value === id + 1;

/** The process that an error says was killed by SIGKILL. */
function killedProcess({ reason, signal, message }) {
  return reason === 'signal' && signal === 'SIGKILL' ? Number(/process (\d+)/.exec(message)[1]) : undefined;
}

/** How many times a body must have signed: a call that was cut short may or may not have got that far. */
export const SIGNED = { never: 0, once: 1, atMostOnce: 2 };

/**
 * Checks how a call ended against what it did, and records in `expected` what the ledger should show.
 * Returns false if it was blamed for something that it did not do.
 */
export function judge(id, plan, end, { expected, victims }) {
  const cutShort = (plan.cancel && end.status === 'cancelled') || victims.has(killedProcess(end));
  if (cutShort) {
    expected[id] = SIGNED.atMostOnce;
    if (plan.child) expected[id + 1] = SIGNED.atMostOnce;
    return true;
  }
  // On a busy machine a loop's short timeout can pass before its first line has run.
  expected[id] = plan.does === 'loop' ? SIGNED.atMostOnce : SIGNED.once;
  if (!plan.child) return (EXPECTED[plan.does] ?? succeeded)(id, end);
  return end.status === 'ok' && judge(id + 1, plan.child, end.value, { expected, victims });
}
