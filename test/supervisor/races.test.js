import fc from 'fast-check';
import { createSupervisor } from 'overtree';
import t from 'tap';
import { manualClock, settle } from '../support/clock.js';

const delay = fc.constantFrom(0, 0, 5, 20);
const common = {
  restart: fc.constantFrom('permanent', 'transient', 'temporary'),
  backoff: fc.constantFrom(false, { initial: 10, jitter: 0 }),
};
const leaf = fc.record({
  ...common,
  startMs: delay,
  stopMs: delay,
  failsOn: fc.integer({ min: 2, max: 6 }),
  intake: fc.boolean(),
});
const branch = (child) =>
  fc.record({
    strategy: fc.constantFrom('one_for_one', 'one_for_all', 'rest_for_one'),
    intensity: fc.integer({ min: 0, max: 6 }),
    children: fc.array(child, { minLength: 1, maxLength: 4 }),
  });
const step = fc.record({
  op: fc.constantFrom(
    'crash',
    'crash',
    'crash',
    'exit',
    'terminateChild',
    'restartChild',
    'deleteChild',
    'startChild',
  ),
  pick: fc.nat(),
  afterMs: delay,
});

async function play(plan, steps, stopAt) {
  const clock = manualClock();
  const wait = (ms) => ms && new Promise((resolve) => clock.after(ms, resolve));
  const faults = [];
  const paths = [];
  const contexts = [];
  const unstopped = new Set();

  function service(path, { startMs, stopMs, failsOn }) {
    let starts = 0;
    let occupied = false;
    return {
      async start(ctx) {
        if (occupied) faults.push(`${path} runs twice at once`);
        occupied = true;
        await wait(startMs);
        if (++starts === failsOn) throw ((occupied = false), new Error('cannot start'));
        contexts.push(ctx);
        unstopped.add(ctx);
        return ctx;
      },
      async stop(ctx) {
        if (!unstopped.delete(ctx)) faults.push(`${path} was stopped twice`);
        await wait(stopMs);
        occupied = false;
      },
    };
  }

  function tree({ strategy, intensity, children }, parent) {
    const specs = children.map((child, index) => {
      const path = [...parent, `c${index}`];
      paths.push(path.join('/'));
      if (child.children) return { id: path.at(-1), ...tree(child, path) };
      const { restart, backoff } = child;
      return {
        id: path.at(-1),
        restart,
        backoff,
        intake: child.intake && parent.length === 0,
        ...service(path, child),
      };
    });
    return { strategy, intensity, children: specs };
  }

  let sup;
  void createSupervisor({ logger: false, clock, ...tree(plan, []) }).then((started) => (sup = started));
  while (!sup) await clock.advance(100);
  const calls = [sup.done];
  sup.done.catch(() => {});
  for (const [index, { op, pick, afterMs }] of steps.entries()) {
    if (index === stopAt) calls.push(sup.stop());
    if (op === 'crash' || op === 'exit')
      contexts
        .at(-1 - (pick % Math.min(4, contexts.length)))
        .exit(op === 'crash' ? new Error('x') : undefined);
    else if (op === 'startChild')
      calls.push(sup.startChild({ id: `n${index}`, ...service(`n${index}`, { startMs: 5, stopMs: 5 }) }));
    else calls.push(sup[op](paths[pick % paths.length]));
    calls.at(-1).catch(({ code, message }) => code?.startsWith('ERR_') || faults.push(message));
    if (afterMs) await clock.advance(afterMs);
  }

  let over = false;
  void Promise.allSettled([...calls, sup.stop()]).then(() => (over = true));
  await clock.advance(60_000);
  await settle();
  if (!over) faults.push('a call never settled');
  if (unstopped.size > 0) faults.push('a start got no stop');
  return faults;
}

t.test(
  'under races, no child runs twice at once, and each successful start gets exactly one stop',
  async (t) => {
    const property = fc.asyncProperty(
      branch(fc.oneof(leaf, leaf, branch(leaf))),
      fc.array(step, { maxLength: 14 }),
      fc.nat(20),
      async (...scenario) => {
        const faults = await play(...scenario);
        if (faults.length > 0) throw new Error(faults.join('; '));
      },
    );
    await t.resolves(fc.assert(property, { seed: 7, numRuns: 600 }));
  },
);
