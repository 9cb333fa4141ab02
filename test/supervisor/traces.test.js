import { readFileSync } from 'node:fs';
import { createSupervisor } from 'overtree';
import t from 'tap';
import { settle } from '../support/clock.js';

const scenarios = readFileSync(new URL('../fixtures/otp/traces.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const CALLS = { terminate: 'terminateChild', restart: 'restartChild', delete: 'deleteChild' };
const RESULTS = {
  ERR_CHILD_NOT_FOUND: 'not_found',
  ERR_CHILD_RUNNING: 'running',
  ERR_CHILD_START: 'start_failed',
  ERR_NOT_RUNNING: 'skipped',
};

/** Plays a scenario's inputs through the public API, and returns its outputs in the recorded form. */
async function replay({ tree, steps }) {
  const events = [];
  const running = new Map();
  const paths = new Map();

  function leaf(id, failStarts) {
    let starts = 0;
    return {
      start(ctx) {
        const fails = failStarts.includes(++starts);
        events.push(`${fails ? 'fail' : 'start'} ${id}`);
        if (fails) throw new Error('cannot start');
        running.set(id, ctx);
      },
      // OTP's traces have no stop for a leaf that ended by itself.
      stop: () => running.delete(id) && events.push(`stop ${id}`),
    };
  }

  function branch({ strategy, intensity, autoShutdown, children }, path) {
    const specs = children.map((child) => {
      const { id, restart, significant } = child;
      paths.set(id, [...path, id].join('/'));
      const kind = child.children ? branch(child, [...path, id]) : leaf(id, child.failStarts);
      return { id, restart, significant, shutdown: Infinity, ...kind };
    });
    return { strategy, intensity, autoShutdown, period: '1h', children: specs };
  }

  const sup = await createSupervisor({ logger: false, ...branch(tree, []) }).catch((error) => {
    if (error.code !== 'ERR_CHILD_START') throw error;
  });
  let alive = sup !== undefined;
  sup?.done.catch(() => {}).then(() => (alive = false));

  async function apply(op, child) {
    if (op in CALLS) {
      return sup
        ? sup[CALLS[op]](paths.get(child)).then(
            () => 'ok',
            ({ code }) => RESULTS[code],
          )
        : 'skipped';
    }
    const ctx = running.get(child);
    running.delete(child);
    ctx?.exit(op === 'crash' ? new Error('crashed') : undefined);
    return ctx ? 'ok' : 'skipped';
  }

  const played = { boot: { events: events.splice(0), alive }, steps: [] };
  for (const { op, child } of steps) {
    const result = await apply(op, child);
    await settle();
    played.steps.push({
      op,
      child,
      result,
      events: events.splice(0),
      running: [...running.keys()].sort(),
      alive,
    });
  }
  await sup?.stop();
  return played;
}

t.test('all 300 scenarios recorded on Erlang/OTP play out the same', async (t) => {
  t.equal(scenarios.length, 300);
  for (const scenario of scenarios) {
    t.strictSame(await replay(scenario), { boot: scenario.boot, steps: scenario.steps }, scenario.id);
  }
});
