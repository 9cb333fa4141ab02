import { inspect } from 'node:util';
import { createSupervisor, defineTask } from 'overtree';
import * as cluster from 'overtree/cluster';
import t from 'tap';
import { caller, localNode, poolOf, redis, skip } from '../../fixtures/cluster/support.js';
import { echo } from '../../fixtures/cluster/tasks.js';
import { failure, memoryLogger, node, start, until } from '../../support/index.js';

const { redisPool, serveQueue } = cluster;
const SECRET = 'p@ss/w0rd-hunter2';
const withPassword = (url, password = SECRET) => url.replace('//', `//:${encodeURIComponent(password)}@`);
const leaks = (value) => /hunter2/.test(inspect(value, { depth: 20, showHidden: true }));
// Nothing connects to it: these options are refused first.
const url = withPassword('redis://127.0.0.1:1');
const secure = url.replace('redis', 'rediss');
const named = withPassword('redis://primary');
const KEY = '-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----';

t.test('the exports are these', async (t) => {
  t.strictSame(Object.keys(cluster), ['redisPool', 'serveQueue']);
});

t.test('requiring it and making a pool loads neither BullMQ nor ioredis', async (t) => {
  const program = `require('overtree/cluster').redisPool({ url: '${url}', queue: 'q' });
    console.log(Object.keys(require.cache).filter((file) => /bullmq|ioredis/.test(file)).length)`;
  t.match(await node(['-e', program]), { code: 0, stdout: /^0\n/ });
});

t.test('a bad address is refused, and never repeated', async (t) => {
  const cases = [
    [undefined, /"url" .* it is missing/],
    [url, /"options" must be an object/],
    [{ url: 6380, queue: 'q' }, /it is not a string/],
    [{ url: 'redis://', queue: 'q' }, /with a host/],
    [{ url: url.replace('redis', 'http'), queue: 'q' }, /redis:\/\/ or rediss:\/\/ URL/],
    [{ url: `redis://:${SECRET}@127.0.0.1:1`, queue: 'q' }, /"url"/],
    [{ url: 'redis://:100%hunter2@127.0.0.1:1', queue: 'q' }, /Percent-encode/],
    [{ url: `${url}/hunter2`, queue: 'q' }, /number of a database/],
    [{ url: `${url}?password=hunter2`, queue: 'q' }, /its query/],
    [{ url }, /"queue" must be a name/],
    [{ url, queue: 'a:b' }, /"queue" must be a name/],
    [{ url, queue: url }, /"queue" must be a name/],
    [{ url, queue: 'q', maxQueue: 0 }, /"maxQueue" must be a whole number/],
    [{ url: named, queue: 'q', sentinels: url }, /"sentinels" must be an array of at least one/],
    [{ url: named, queue: 'q', sentinels: ['hunter2:26379'] }, /"sentinels\[0\]" must be a redis/],
    [{ url: named, queue: 'q', sentinels: [url, 'redis://127.0.0.1:2'] }, /same scheme, user and password/],
    [{ url: named, queue: 'q', sentinels: [`${url}/1`] }, /take no database/],
    [{ url, queue: 'q', sentinels: [url] }, /name of the primary as its host, and no port/],
    [{ url, queue: 'q', tls: {} }, /"tls" needs a rediss:\/\/ URL/],
    [{ url: secure, queue: 'q', tls: KEY }, /"tls" must be an object/],
    [{ url: secure, queue: 'q', tls: { ca: 'hunter2.pem' } }, /"tls.ca" must be the contents of a PEM file/],
    [{ url: secure, queue: 'q', tls: { key: KEY } }, /"tls.cert" and "tls.key" must be given together/],
    [{ url: secure, queue: 'q', tls: { key: KEY, cert: KEY } }, /certificate or key that cannot be used/],
    [{ url: secure, queue: 'q', tls: { passphrase: ['hunter2'] } }, /"tls.passphrase" must be a string/],
    [{ url: secure, queue: 'q', tls: { serverName: 'a' } }, /Did you mean "servername"/],
    [{ url, queu: 'q' }, /Unknown option "queu". Did you mean "queue"/],
  ];
  for (const [options, message] of cases) {
    const error = await failure((async () => redisPool(options))());
    t.match(error, { code: 'ERR_INVALID_OPTION', message });
    t.notOk(leaks(error));
  }
  t.notOk(leaks(redisPool({ url, queue: 'q' })));
});

t.test("a node's bad options are refused before anything starts", async (t) => {
  const sup = await start(t);
  const twin = defineTask({ name: 'echo', module: import.meta.url, run() {} });
  const cases = [
    [{ tasks: undefined }, /"tasks" must be an array/],
    [{ tasks: [] }, /at least one task/],
    [{ tasks: [echo, () => {}] }, /"tasks\[1\]" must be a task/],
    [{ tasks: [echo, twin] }, /two tasks named "echo"/],
    [{ tasks: [defineTask({ name: 'rooted', run() {} })] }, /"rooted" .* has no "module"/],
    [{ concurrency: 0 }, /"concurrency" must be a whole number/],
    [{ lease: 10 }, /"lease" must be from '500ms' to '1h'/],
    [{ lease: Infinity }, /"lease" must be from/],
  ];
  for (const [options, message] of cases)
    await t.rejects(serveQueue(sup, { url, queue: 'q', tasks: [echo], ...options }), {
      code: 'ERR_INVALID_OPTION',
      message,
    });
  await t.rejects(serveQueue({}, { url, queue: 'q', tasks: [echo] }), {
    code: 'ERR_INVALID_OPTION',
    message: /Expected a supervisor/,
  });
  t.strictSame(sup.whichChildren(), []);
});

t.test('a database that the server lacks is refused, and no other is used', { skip }, async (t) => {
  const server = await redis(t);
  const at = { ...server.at, url: `${server.at.url}/99` };
  const refusal = { code: 'ERR_REDIS', message: /DB index is out of range/ };
  await t.rejects(caller(t, at), refusal);
  await t.rejects(localNode(t, at), refusal);
  t.equal(await server.call('dbsize'), 0);
});

t.test('a password works, and is in no log line, event, error or health', { skip }, async (t) => {
  const server = await redis(t, ['--requirepass', SECRET]);
  const at = { ...server.at, url: `${withPassword(server.at.url)}/3` };
  const logger = memoryLogger();
  const shown = [logger.lines];
  const [{ sup: nodeSup }, sup] = await Promise.all([
    localNode(t, at, { supervisor: { logger } }),
    caller(t, at, { logger }),
  ]);
  for (const each of [sup, nodeSup]) each.on('*', (event) => shown.push(event));
  t.equal(await sup.run(echo, 1), 1);

  const wrong = { ...at, url: withPassword(server.at.url, 'hunter2-wrong'), queue: 'other' };
  const refusals = [
    await failure(createSupervisor({ logger, pools: { far: redisPool(wrong) } })),
    await failure(serveQueue(nodeSup, { ...wrong, tasks: [echo] })),
  ];
  for (const error of refusals)
    t.match(error, { code: 'ERR_REDIS', message: /Redis at redis:\/\/127.0.0.1:\d+ .*WRONGPASS/ });
  t.match(await failure(serveQueue(nodeSup, { ...server.at, queue: 'other', tasks: [echo] })), {
    message: /NOAUTH/,
  });

  await server.stop();
  await until(() => /ECONNREFUSED/.test(poolOf(sup).problems[0]));
  const away = await failure(serveQueue(nodeSup, { ...wrong, tasks: [echo] }));
  t.match(away, { code: 'ERR_REDIS', message: /ECONNREFUSED/ });
  t.ok(logger.lines.length > 0);
  t.notOk(leaks([shown, refusals, away, sup.health(), nodeSup.health()]));
});
