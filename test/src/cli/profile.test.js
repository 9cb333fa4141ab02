import { readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { monitorHandler } from 'overtree/monitor';
import { begin, diagnosed } from '../../fixtures/monitor/diagnosed.js';
import { CLI, monitored, PLAIN_ENV, serve, TOKEN } from '../../fixtures/monitor/support.js';
import { grind, linger } from '../../fixtures/monitor/suspects.js';
import { node, start, tempDir } from '../../support/index.js';

const profile = (cwd, ...args) =>
  node([CLI, 'profile', '--timeout', '1m', '--seconds', '0.2', ...args], {
    cwd,
    env: { ...PLAIN_ENV, OVERTREE_TOKEN: TOKEN },
  });

t.test('it writes a profile, and says where', async (t) => {
  const { sup, url } = await diagnosed(t);
  const { handle, worker } = await begin(sup, grind);
  const dir = realpathSync(tempDir(t));
  const asked = t.capture(sup, 'profile', sup.profile);
  const result = await profile(dir, url, worker);
  const [name] = readdirSync(dir);
  t.match(name, /^thread-1-\d{8}T\d{6}Z\.cpuprofile$/);
  t.strictSame(result, { code: 0, stdout: `Wrote ${join(dir, name)}\n`, stderr: '' });
  const { nodes } = JSON.parse(readFileSync(join(dir, name), 'utf8'));
  t.ok(nodes.some(({ callFrame }) => callFrame.url.endsWith('suspects.js')));
  t.strictSame(asked.args(), [[worker, { duration: 200 }]]);

  t.match(await profile(dir, url, worker, '--output', 'mine.json'), { code: 0, stdout: /mine\.json\n$/ });
  t.strictSame(readdirSync(dir).sort(), ['mine.json', name]);
  handle.cancel();
});

t.test('it overwrites no file, not even one that appears during the recording', async (t) => {
  const sup = await start(t);
  const { handle, worker } = await begin(sup, linger);
  const dir = tempDir(t);
  const monitor = monitorHandler(sup, { token: TOKEN, diagnostics: true });
  let requests = 0;
  const { url } = await serve(t, (request, response) => {
    requests++;
    writeFileSync(join(dir, 'taken'), 'mine');
    monitor(request, response);
  });
  t.match(await profile(dir, url, worker, '--output', 'taken'), { code: 1, stderr: /Cannot write .*EEXIST/ });
  t.match(await profile(dir, url, worker, '--output', 'taken'), { code: 1, stderr: /taken already exists/ });
  t.match(await profile(dir, url, worker, '--output', 'no/such'), {
    code: 1,
    stderr: /Cannot write .*ENOENT/,
  });
  t.equal(readFileSync(join(dir, 'taken'), 'utf8'), 'mine');
  t.equal(requests, 1, 'what can be known beforehand costs no recording');
  handle.cancel();
});

t.test('a failure names its cause, and leaves no file', async (t) => {
  const [on, off] = [await diagnosed(t), await monitored(t, {}, { token: TOKEN })];
  const silent = await serve(t, () => {});
  const dir = tempDir(t);
  for (const [args, code, stderr] of [
    [[on.url, 'thread-9'], 1, /thread-9/],
    [[off.url, 'thread-1'], 3, /needs the options "diagnostics: true" and "token"/],
    [[silent.url, 'thread-1', '--timeout', '50ms'], 3, /no answer within 250ms/],
    [[on.url], 64, /Missing WORKER/],
    [[on.url, 'thread-1', '--seconds', '61'], 64, /--seconds must be a number above 0 and at most 60/],
    [[on.url, 'thread-1', '--output', ''], 64, /--output must name a file/],
  ])
    t.match(await profile(dir, ...args), { code, stdout: /^$/, stderr }, String(stderr));
  t.strictSame(readdirSync(dir), []);
});
