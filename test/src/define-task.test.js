import { fileURLToPath } from 'node:url';
import { createSupervisor, defineActor, defineTask, importTask } from 'overtree';
import t from 'tap';
import { askHost, defineEdition } from '../fixtures/modules/reloaded.js';
import { checked } from '../fixtures/modules/resourceful.js';
import { echo } from '../fixtures/tasks.js';
import { on, PLACES, start } from '../support/index.js';

const run = () => 1;
const misuse = (message) => ({ code: 'ERR_INVALID_OPTION', message });

t.test('a bad definition is refused, naming the option and the value', async (t) => {
  const cases = [
    [{ run }, /"name" must be a string that is not blank; got undefined/],
    [{ name: 'x' }, /"run" must be a function/],
    [{ name: 'x', run, timout: 5 }, /Unknown option "timout". Did you mean "timeout"/],
    [{ name: 'x', run, timeout: '5 secs' }, /"timeout" must be .* got '5 secs'/],
    [{ name: 'x', run, retry: { attempts: 2, on: ['cancelled'] } }, /"retry.on" must be one of/],
    [{ name: 'x', run, retry: {} }, /"retry.attempts"/],
    [{ name: 'x', run, breaker: { failures: 2 } }, /failures, period and cooldown/],
    [{ name: 'x', run, input: {} }, /a Standard Schema/],
    [{ name: 'x', run, module: './x.js' }, /a file URL or an absolute path/],
    [{ name: 'x', run, module: undefined }, /CommonJS bundle/],
    [{ name: 'x', run, isolation: 'thread' }, /it has no "module". Add "module: import.meta.url"/],
  ];
  for (const [options, message] of cases) t.throws(() => defineTask(options), misuse(message));
  t.throws(() => importTask('worker.js'), misuse(/"file" must be a file URL or an absolute path/));
  t.throws(
    () => defineActor({ name: 'a', module: import.meta.url, memoryMb: 9, create: run }),
    misuse(/Set isolation: 'process'/),
  );
});

t.test('a bad call or supervisor option is refused too', async (t) => {
  const sup = await start(t);
  await t.rejects(sup.run(run), misuse(/Expected a task made by defineTask/));
  await t.rejects(sup.run(echo, 1, { pool: 'thraed' }), misuse(/no pool "thraed". Did you mean "thread"/));
  await t.rejects(sup.run(echo, 1, { pool: 'thread', isolation: 'process' }), misuse(/disagree/));
  t.throws(() => sup.spawn(echo, 1, { breaker: {} }), misuse(/Unknown option "breaker"/));
  t.throws(() => sup.on('task.done', run), misuse(/no event "task.done"/));
  await t.rejects(createSupervisor({ default: {} }), misuse(/Did you mean "defaults"/));
  await t.rejects(createSupervisor({ logger: console.log }), misuse(/"logger"/));
});

t.test('importTask names a task after its export or its file', async (t) => {
  const file = new URL('../fixtures/modules/deferred.js', import.meta.url);
  const names = [
    importTask(fileURLToPath(file)),
    importTask(file, { export: 'resize' }),
    importTask(file, { name: 'mine' }),
  ];
  t.strictSame(
    names.map(({ name }) => name),
    ['deferred', 'resize', 'mine'],
  );
});

for (const place of [...PLACES, 'auto']) {
  t.test(
    `${place}: schemas parse the input and check the result, and their failures are never retried`,
    async (t) => {
      const sup = await start(t, place === 'auto' ? {} : on(place));
      const outcome = (input) => sup.spawn(checked, input, { retry: { attempts: 3 } }).outcome;
      t.strictSame(await sup.run(checked, { rows: [1, 2] }), { total: 6 });
      t.match(await outcome({ rows: [1, 'x'] }), {
        status: 'rejected',
        attempts: 0,
        error: { code: 'ERR_INVALID_INPUT', path: 'input.rows[1]' },
      });
      t.match(
        await outcome({}),
        { status: 'rejected', error: { code: 'ERR_INVALID_INPUT', path: 'input.rows' } },
        'even if the hints trip over it',
      );
      t.match(await outcome({ rows: [99] }), {
        status: 'error',
        attempts: 1,
        error: { code: 'ERR_INVALID_OUTPUT', path: 'output.total' },
      });
    },
  );
}

t.test("a task that a worker sends to the host runs the host's latest definition", async (t) => {
  const sup = await start(t);
  t.equal(await sup.run(askHost), 1);
  const second = defineEdition(2);
  t.strictSame([await sup.run(askHost), await sup.run(second)], [2, 2]);
});
