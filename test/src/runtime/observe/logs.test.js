import pino from 'pino';
import t from 'tap';
import { code, echo, script } from '../../../fixtures/tasks.js';
import { memoryLogger, on, PLACES, start, WORKERS } from '../../../support/index.js';

for (const place of PLACES) {
  t.test(`${place}: ctx.log writes to the host's pino logger, with the execution and metadata`, async (t) => {
    const lines = [];
    const sup = await start(t, {
      ...on(place),
      logger: pino({}, { write: (line) => lines.push(JSON.parse(line)) }),
    });
    const body = ({ log }) => {
      log.debug('below the level');
      log.child({ part: 'db' }).info({ rows: 2, callback() {} }, 'read %d rows', 2);
      log.error(Object.assign(new Error('oops'), { code: 'E_OOPS' }));
    };
    const handle = sup.spawn(script, code(body), { metadata: { request: 'r1' } });
    await handle.result;
    const context = { execution: { id: handle.id, name: 'script', depth: 0 }, metadata: { request: 'r1' } };
    t.match(
      lines.filter(({ event }) => !event),
      [
        { level: 30, msg: 'read 2 rows', rows: 2, part: 'db', ...context },
        { level: 50, msg: 'oops', err: { code: 'E_OOPS', stack: /oops/ }, ...context },
      ],
    );
  });
}

for (const place of WORKERS) {
  t.test(`${place}: log lines and events before a kill arrive, in order, before the outcome`, async (t) => {
    const logger = memoryLogger();
    const sup = await start(t, { ...on(place), logger });
    sup.on('task.event', ({ name }) => logger.info({}, name));
    const lastWords = (ctx) => {
      ctx.log.info('one');
      ctx.emit('two');
      ctx.log.info('three');
      for (;;);
    };
    await sup.run(
      script,
      code(() => {}),
    );
    await t.rejects(sup.run(script, code(lastWords), { timeout: 1000 }), {
      code: 'ERR_TASK_TIMEOUT',
      task: 'script',
    });
    t.match(logger.lines, [
      { message: 'one' },
      { message: 'two' },
      { message: 'three' },
      { level: 'warn', err: { code: 'ERR_TASK_TIMEOUT' } },
    ]);
  });
}

t.test('a listener or a logger that throws harms nothing', async (t) => {
  const logger = { ...memoryLogger(), info: () => JSON.parse('{') };
  const sup = await start(t, { logger });
  let heard = 0;
  sup.on('task.start', () => JSON.parse('{'));
  sup.on('task.end', async () => JSON.parse('{'));
  const off = sup.on('task.end', () => heard++);
  t.equal(
    await sup.run(
      script,
      code(({ log }) => (log.info('lost'), 1)),
    ),
    1,
  );
  off();
  await sup.run(echo);
  t.equal(heard, 1);
  t.match(logger.lines[0], { level: 'error', message: 'A listener of "task.start" threw.' });
});
