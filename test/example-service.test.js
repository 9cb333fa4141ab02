import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { ROOT, startNode, tempDir, until } from './support/index.js';

// A copy that the tests may edit. It is inside the package, so that it can import that by name.
mkdirSync(join(ROOT, 'tmp'), { recursive: true });
const copy = mkdtempSync(join(ROOT, 'tmp/service-'));
t.teardown(() => rmSync(copy, { recursive: true }));
cpSync(join(ROOT, 'examples/service'), copy, { recursive: true });
const data = tempDir(t);

async function startService(t) {
  const service = startNode(t, [join(copy, 'server.js')], { env: { ...process.env, DATA: data, PORT: '0' } });
  const [, port] = await service.printed(/127\.0\.0\.1:(\d+)\n/);
  /** The path goes out as it is written, and the caller ends the request. */
  const open = (method, path) => request({ host: '127.0.0.1', port, method, path, agent: false });
  const answerTo = async (sent) => {
    const [response] = await once(sent, 'response');
    sent.on('error', () => {});
    return { status: response.statusCode, body: await text(response) };
  };
  const ask = (method, path, body) => answerTo(open(method, path).end(body));
  const health = async () => JSON.parse((await ask('GET', '/health')).body);
  return { ...service, open, answerTo, ask, health };
}

const linesOf = (name, length) => Array.from({ length }, (_, n) => `${name} ${n} <é😀&>`);
const plain = (lines) => lines.map((line) => `${line}\n`).join('');
const html = (lines, tag = 'p') =>
  lines.map((line) => `<${tag}>${line.replace('&', '&amp;').replace('<', '&lt;')}</${tag}>\n`).join('');

const { child, closed, printed, open, answerTo, ask, health } = await startService(t);
const uploads = async () => (await health()).tasks.byName.upload;
const TENANTS = ['red', 'green', 'blue'];

t.test(
  'while one tenant floods the service, the uploads of the others come back byte for byte',
  async (t) => {
    const flood = Array.from({ length: 30 }, () => open('POST', '/noisy/log'));
    const statuses = [];
    const answered = flood.map(async (sent) => statuses.push((await answerTo(sent)).status));
    for (const sent of flood) sent.write('noise\n');
    await until(() => statuses.length === 10);

    await Promise.all(
      TENANTS.map(async (tenant) => {
        const lines = linesOf(tenant, 20_000);
        const bytes = Buffer.from(plain(lines));
        const sent = open('POST', `/${tenant}/book`);
        // Some of these cuts fall inside a character.
        for (let at = 0; at < bytes.length; at += 1001) sent.write(bytes.subarray(at, at + 1001));
        t.strictSame(await answerTo(sent.end()), { status: 200, body: `{"bytes":${bytes.length}}` });
        t.ok((await ask('GET', `/${tenant}/book`)).body === html(lines));
      }),
    );
    for (const sent of flood) sent.end();
    await Promise.all(answered);
    t.strictSame(statuses, [...Array(10).fill(429), ...Array(20).fill(200)]);
    t.equal((await ask('GET', '/noisy/log')).body, html(Array(20).fill('noise')));
  },
);

t.test("a client's mistake has its status, and no id reaches outside the data folder", async (t) => {
  for (const path of [
    '/../x',
    '/red/..',
    '/red/../../x',
    '/red/%2e%2e%2fx',
    '/a.b/c',
    `/red/${'x'.repeat(65)}`,
    '/',
  ])
    t.match(await ask('POST', path, 'text'), { status: 404 }, path);
  t.match(await ask('GET', '/red/missing'), { status: 404, body: /no such document/ });
  t.match(await ask('DELETE', '/red/book'), { status: 405 });
  t.match(await ask('POST', '/red/binary', Buffer.from([0xff])), { status: 400 });
  t.match(await ask('POST', '/red/book', 'x'.repeat(900_000)), { status: 413, body: /document would be/ });
  const endless = open('POST', '/red/endless');
  endless.write('x'.repeat(1024 * 1024 + 1));
  t.match(await answerTo(endless), { status: 413, body: /upload is too large/ });
  endless.destroy();
});

t.test('a client that disconnects frees its place, and half an upload is not kept', async (t) => {
  for (let round = 0; round < 5; round++) {
    const sent = open('POST', '/red/half').on('error', () => {});
    sent.write('half of it');
    await until(async () => (await uploads()).running === 1);
    sent.destroy();
    await until(async () => (await uploads()).running === 0);
    const [response] = await once(open('GET', '/red/book').end(), 'response');
    response.destroy();
  }
  await until(async () => (await health()).limits.every(({ admitted }) => admitted === 0));
  t.match(await ask('GET', '/red/half'), { status: 404 });
  t.match(await ask('POST', '/red/half', ''), { status: 200, body: '{"bytes":0}' });
});

t.test('under load SIGHUP refuses broken code and takes changed code, and no request fails', async (t) => {
  const file = join(copy, 'tasks.js');
  const source = readFileSync(file, 'utf8');
  let going = true;
  const load = TENANTS.map(async (tenant) => {
    const wrong = [];
    for (const lines = []; going;) {
      lines.push(`line ${lines.length}`);
      const posted = await ask('POST', `/${tenant}/diary`, `${lines.at(-1)}\n`);
      const { body } = await ask('GET', `/${tenant}/diary`);
      if (posted.status !== 200 || ![html(lines), html(lines, 'li')].includes(body)) wrong.push(posted, body);
    }
    return wrong;
  });

  writeFileSync(file, `${source}\n)`);
  child.kill('SIGHUP');
  await printed(/was not reloaded/);
  t.match([(await ask('GET', '/noisy/log')).body, await health()], [/^<p>noise/, { status: 'ok' }]);
  writeFileSync(file, source.replace('<p>', '<li>').replace('</p>', '</li>'));
  child.kill('SIGHUP');
  await printed(/Reloaded/);
  t.match((await ask('GET', '/noisy/log')).body, /^<li>noise/);
  going = false;
  t.strictSame(await Promise.all(load), [[], [], []]);
});

t.test('SIGTERM lets an upload finish and saves the documents, and the next start has them', async (t) => {
  const last = open('POST', '/red/last');
  last.write('begun, ');
  await until(async () => (await uploads()).running === 1);
  child.kill('SIGTERM');
  await until(() =>
    health().then(
      () => false,
      () => true,
    ),
  );
  t.match(await answerTo(last.end('and finished\n')), { status: 200 });
  t.match(await closed, { code: 0 });

  const documents = [
    ...TENANTS.flatMap((tenant) => [`${tenant}.book`, `${tenant}.diary`]),
    'noisy.log',
    'red.last',
  ];
  t.strictSame(readdirSync(data).sort(), documents.map((name) => `${name}.txt`).sort());
  for (const tenant of TENANTS)
    t.ok(readFileSync(join(data, `${tenant}.book.txt`), 'utf8') === plain(linesOf(tenant, 20_000)));
  const next = await startService(t);
  t.equal((await next.ask('GET', '/red/last')).body, '<li>begun, and finished</li>\n');
});
