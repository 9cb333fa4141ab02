// A real Redis that speaks TLS, and asks its clients for a certificate.
import { once } from 'node:events';
import { Redis } from 'ioredis';
import t from 'tap';
import { parseAddressed } from '#dist/src/cluster/redis/options.js';
import { freePort } from '../../../examples/cluster/free-port.js';
import { redisWithTls, relay, sentinel } from '../../fixtures/cluster/servers.js';
import { caller, localNode, nodeProcess, skip as noRedis } from '../../fixtures/cluster/support.js';
import { echo } from '../../fixtures/cluster/tasks.js';
import { program } from '../../support/index.js';

const skip = noRedis || program('openssl').skip;

t.jobs = 3;

t.test('every connection sends the host as its server name', { skip }, async (t) => {
  const { port, tls } = await redisWithTls(t);
  const front = await relay(t, port);
  const at = { url: `rediss://localhost:${front.port}?family=4`, queue: 'jobs', tls };
  const [, sup] = await Promise.all([localNode(t, at), caller(t, at)]);
  t.equal(await sup.run(echo, 1), 1);
  // The name is in clear text, in the first message of the handshake.
  t.strictSame(new Set(front.openings.map((hello) => hello.includes('localhost'))), new Set([true]));
});

t.test('a server that is not trusted, or has another name, is not used', { skip }, async (t) => {
  const { port, tls } = await redisWithTls(t);
  const at = { url: `rediss://127.0.0.1:${port}`, queue: 'jobs' };
  await t.rejects(localNode(t, at), { code: 'ERR_REDIS', message: /self.signed certificate/ });
  await t.rejects(localNode(t, { ...at, tls }), { code: 'ERR_REDIS', message: /does not match/ });
});

t.test('a second error from a failed handshake does not end the process', { skip }, async (t) => {
  const { port, tls } = await redisWithTls(t);
  const { address } = parseAddressed({}, { url: `rediss://127.0.0.1:${port}`, queue: 'jobs', tls });
  const client = new Redis(address.url, { ...address.clientOptions, retryStrategy: () => null });
  const [first] = await once(client, 'error');
  t.equal(first.code, 'ERR_TLS_CERT_ALTNAME_INVALID');
  t.ok(client.stream.emit('error', new Error('second')), 'it is heard');
});

t.test('overtree worker takes its certificates from files', { skip }, async (t) => {
  const { port, tls, files } = await redisWithTls(t);
  const at = { url: `rediss://127.0.0.1:${port}`, queue: 'jobs', tls: { ...tls, servername: 'redis.test' } };
  const flags = ['--tls-ca', files.cert, '--tls-cert', files.cert, '--tls-key', files.key];
  const [sup] = await Promise.all([caller(t, at), nodeProcess(t, at, ...flags, '--tls-name', 'redis.test')]);
  t.equal(await sup.run(echo, 1), 1);
});

t.test('Sentinels and their primary can both speak TLS', { skip }, async (t) => {
  const { port, tls, lines } = await redisWithTls(t);
  const tlsPort = await freePort();
  const monitor = `sentinel monitor Main 127.0.0.1 ${port} 1`;
  await sentinel(t, [...lines, `tls-port ${tlsPort}`, 'tls-replication yes', monitor]);
  const at = {
    url: 'rediss://Main',
    queue: 'jobs',
    sentinels: [`rediss://127.0.0.1:${tlsPort}`],
    tls: { ...tls, servername: 'redis.test' },
  };
  const [, sup] = await Promise.all([localNode(t, at), caller(t, at)]);
  t.equal(await sup.run(echo, 1), 1);
});
