import pino from 'pino';
import t from 'tap';
import { logLines, writeLines } from '../../fixtures/log-lines.js';
import { code, script } from '../../fixtures/tasks.js';
import { memoryLogger, PLACES, start, WORKERS } from '../../support/index.js';

function recordingPino() {
  const lines = [];
  const serializers = {
    error: pino.stdSerializers.err,
    url: (url) => url.origin + url.pathname,
    customer: ({ passwordHash }) => passwordHash.length,
    row: ({ id }) => ({ id }),
    order: ({ account }) => [account.passwordHash.length, account],
  };
  const redact = [
    'token',
    'err.token',
    'error.token',
    'err.headers.authorization',
    'err.inner.token',
    ...['pin', 'token', 'login'].map((key) => `err.rows[*].values.${key}`),
    'err.aggregateErrors[*].token',
  ];
  const options = { redact, serializers, base: null, timestamp: false };
  return { lines, logger: pino(options, { write: (line) => lines.push(JSON.parse(line)) }) };
}

const direct = recordingPino();
writeLines(direct.logger);

for (const isolation of PLACES) {
  t.test(`a task's lines are those that pino would have written: ${isolation}`, async (t) => {
    const { lines, logger } = recordingPino();
    await (await start(t, { logger })).run(logLines, undefined, { isolation });
    t.strictSame(
      lines.map(({ execution, ...line }) => line),
      direct.lines,
    );
    t.notMatch(JSON.stringify(lines), /secret/);
  });
}

t.test('what `redact` removes is gone from all that `toJSON` made of it on a worker', async (t) => {
  const lines = [];
  const redact = { paths: ['err.*.token'], remove: true };
  const logger = pino({ redact }, { write: (line) => lines.push(JSON.parse(line)) });
  const body = (ctx) => {
    const make = (toJSON) => Object.assign(Object.create({ toJSON }), { token: 'secret' });
    const inner = Object.assign(Object.create({ toJSON: () => ({ copy: 'secret', kept: 1 }) }), { id: 1 });
    const text = make(() => 'Bearer secret');
    const nested = make(() => ({ inner, token: 'c2VjcmV0', at: new Date(0) }));
    ctx.log.error(Object.assign(new Error('No.'), { text, nested }));
  };
  await (await start(t, { logger })).run(script, code(body), { isolation: 'thread' });
  const { text, nested } = lines[0].err;
  t.strictSame([text, nested], [undefined, { inner: { kept: 1 }, at: '1970-01-01T00:00:00.000Z' }]);
});

t.test('another logger gets the message whole, and no line can pass for another task', async (t) => {
  const logger = memoryLogger();
  const body = (ctx) => ctx.log.child({ execution: 1 }).info({ execution: 2 }, '%s has %o', 'a', { b: 1 });
  await (await start(t, { logger })).run(script, code(body));
  t.match(logger.lines[0], { message: 'a has {"b":1}', execution: { name: 'script' } });
});

t.test('a value that will not become text does not fail the task', async (t) => {
  const logger = memoryLogger();
  const body = (ctx) => ctx.log.info('query %s', Object.create(null));
  await (await start(t, { logger })).run(script, code(body));
  t.match(logger.lines[0], { message: 'query %s' });
});

for (const isolation of WORKERS) {
  t.test(`a value whose toJSON throws is left out: ${isolation}`, async (t) => {
    const logger = memoryLogger();
    const body = (ctx) =>
      ctx.log.info({ kept: 1, account: { hash: 'secret', toJSON: () => JSON.parse('') } }, 'a');
    await (await start(t, { logger })).run(script, code(body), { isolation });
    const { kept, account } = logger.lines.find(({ message }) => message === 'a');
    t.strictSame([kept, account], [1, undefined]);
  });
}
