import { once } from 'node:events';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { freePort } from '../examples/cluster/free-port.js';
import { node, program, ROOT, startNode, tempDir } from './support/index.js';
import { heard, wasAsked } from './support/stacks.js';

function folder(t) {
  const dir = tempDir(t);
  mkdirSync(join(dir, 'deep'));
  writeFileSync(join(dir, 'small.txt'), 'small');
  writeFileSync(join(dir, 'deep/large.txt'), 'large'.repeat(200_000));
  return dir;
}

t.test('the tour places files by their size, and contains four faults', async (t) => {
  const { code, stdout } = await heard(() => node(['examples/tour/main.js', folder(t)]), wasAsked);
  t.equal(code, 0);
  t.match(stdout, /2 files, 1.0 MB → .*: 1 in-process, 1 on threads/);
  t.match(
    stdout,
    /loop \(thread\): timeout[^]*exit \(thread\): crashed[^]*hog \(process\): crashed[^]*flaky \(inline\): ok/,
  );
  t.match(stdout, /It was computing, in:\n +at findEnd \(.*tasks\.js:\d+/);
  t.match(stdout, /Health: ok/);
  t.match(await node(['examples/tour/main.js', 'no-such-folder']), {
    code: 1,
    stderr: /no-such-folder is not a folder/,
  });
});

t.test('with --monitor the tour keeps running under the dashboard until it is interrupted', async (t) => {
  const { child, printed, closed } = startNode(t, ['examples/tour/main.js', folder(t), '--monitor']);
  const [, url, token] = await printed(/Dashboard: (\S+)#token=(\S+) /);
  const failures = await fetch(new URL('failures', url), { headers: { authorization: `Bearer ${token}` } });
  t.match(await failures.text(), 'endless loop');
  child.kill('SIGINT');
  t.match(await closed, { code: 0 });
});

t.test(
  'under load, with SIGHUP and then SIGTERM, the service answers every request that it accepted',
  async (t) => {
    t.match(await node(['examples/service/main.js']), {
      code: 0,
      stdout: /Reloaded[^]* 0 of them with an error; 0 accepted and lost\n.*code 0, and saved 20 documents/,
    });
  },
);

t.test('the agents example times out one search, and gets on with the next', async (t) => {
  t.match(await node(['examples/agents/main.js']), {
    code: 0,
    stdout: /longer than its timeout[^]*has \d+ exports/,
  });
});

t.test('the journal example finishes an order after SIGKILL, and does nothing twice', async (t) => {
  const TMPDIR = tempDir(t);
  const { code, stdout, stderr } = await node(['examples/journal/main.js'], {
    env: { ...process.env, TMPDIR },
  });
  t.strictSame({ code, stderr }, { code: 0, stderr: '' });
  const [before, after] = stdout.split('Killed the service with SIGKILL.');
  const effects = (text) => text.match(/(?<=^ {2}).*/gm).map((line) => line.replace(/, with key \S+$/, ''));
  const [invoice] = /INV-\w+/.exec(before);
  t.strictSame(effects(before).sort(), [
    `charged 52 for ${invoice}`,
    'reserved cups',
    'reserved tea',
    'reserved teapot',
  ]);
  t.strictSame(effects(after), [`shipped ${invoice}`, 'emailed ada@example.com: How was your order?']);
  t.match(after, `Its result is {"invoice":"${invoice}","total":52,"shipped":true}.`);
  t.match(after, 'exited with 0.');
  t.strictSame(readdirSync(TMPDIR), [], 'it leaves no file behind');
});

for (const name of readdirSync(join(ROOT, 'examples')).filter(
  (name) => !['tour', 'agents', 'service', 'monitoring', 'journal'].includes(name),
)) {
  t.test(
    `the ${name} example runs to its end`,
    { skip: name === 'cluster' && program('redis-server').skip },
    async (t) => {
      t.match(await node([`examples/${name}/main.js`]), { code: 0, stdout: /\S/ });
    },
  );
}

t.test('a free port is given out once, and none that is in use', async (t) => {
  const only = (port) => ({ from: port, to: port + 1 });
  const port = await freePort();
  await t.rejects(freePort(only(port)), /No port from/);
  const script = `import('./examples/cluster/free-port.js').then((m) => m.freePort(${JSON.stringify(only(port))}))`;
  t.match(await node(['-e', script]), { code: 1, stderr: /No port from/ }, 'not to another process either');

  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close());
  await t.rejects(freePort(only(server.address().port)), /No port from/);
});
