import t from 'tap';
import { monitorHandler } from 'overtree/monitor';
import { begin, diagnosed } from '../../fixtures/monitor/diagnosed.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import { cli, monitored, serve, TOKEN } from '../../fixtures/monitor/support.js';
import { garish, linger } from '../../fixtures/monitor/suspects.js';
import { start, until } from '../../support/index.js';

const stack = (...args) => cli(['stack', '--timeout', '1m', ...args], { OVERTREE_TOKEN: TOKEN });

t.test('it shows one worker, or every busy one of that machine, as plain text', async (t) => {
  const { sup, url } = await diagnosed(t, { pools: { thread: { size: 3 }, far: remotePool } });
  t.strictSame(await stack(url), { code: 0, stdout: 'No worker is busy.\n', stderr: '' });
  const spinning = await begin(sup, garish, 'e\x1b[2J\x9bf');
  const waiting = await begin(sup, linger, { page: 7 });
  const done = await begin(sup, linger);
  done.handle.send('go');
  await done.handle.outcome;

  const all = await until(async () => {
    const result = await stack(url);
    return (result.code !== 0 || result.stdout.includes('grindForever')) && result;
  });
  t.has(all, { code: 0, stderr: '' });
  t.strictSame(all.stdout.match(/^\S+/gm), [spinning.worker, waiting.worker]);
  t.match(all.stdout, /is computing\n {2}Task "a\\u001b\[2Jb" has run for .*\n {4}at /);
  t.match(all.stdout, /^ {4}at grindForever .*suspects\.js:\d+/m);
  t.match(all.stdout, /^ {4}at .*c\\u001b\[2Jd/m);

  const one = await stack(url, waiting.worker);
  t.match(one, { code: 0, stdout: /^thread-\d is .*\n {2}Task "linger" has run for .*page.*7/ });
  t.notMatch(one.stdout, spinning.worker);

  const json = await stack(url, spinning.worker, '--json');
  t.has(JSON.parse(json.stdout), [{ worker: spinning.worker, tasks: [{ name: garish.name }] }]);
  t.match(all.stdout + json.stdout, /^[\n -~]+$/);
  for (const { handle } of [spinning, waiting]) handle.cancel();
});

t.test('a worker that ends before it is asked is left out', async (t) => {
  const sup = await start(t, { pools: { thread: { size: 2 } } });
  const [leaving, staying] = [await begin(sup, garish), await begin(sup, linger)];
  const monitor = monitorHandler(sup, { token: TOKEN, diagnostics: true });
  const { url } = await serve(t, async (request, response) => {
    if (request.url.includes(leaving.worker)) {
      leaving.handle.cancel();
      await until(() => !JSON.stringify(sup.health().pools).includes(leaving.worker));
    }
    monitor(request, response);
  });
  const { code, stdout } = await stack(url);
  t.strictSame([code, stdout.match(/^\S+/gm)], [0, [staying.worker]]);
  staying.handle.cancel();
});

t.test('it says whether the worker, the option, the token or the URL is at fault', async (t) => {
  const [on, off] = [await diagnosed(t), await monitored(t, {}, { token: TOKEN })];
  const app = await serve(t, (_, response) => response.end('{"tasks":[]}'));
  const proxy = await serve(t, (_, response) => response.writeHead(504).end('Gateway Timeout'));
  for (const [args, code, stderr] of [
    [[on.url, 'a/b?\x1b'], 1, /a\/b\?\\u001b/],
    [[off.url, 'thread-1'], 3, /needs the options "diagnostics: true" and "token"/],
    [[on.url, 'thread-1', '--token', 'wrong'], 3, /refused the token/],
    [[app.url, 'thread-1'], 3, /not with a supervisor's health/],
    [[proxy.url, 'thread-1'], 3, /answered 504: Gateway Timeout/],
    [[on.url, '..'], 64, /WORKER must be a worker's id/],
    [[on.url, 'thread-1', 'more'], 64, /Unexpected argument "more"/],
  ])
    t.match(await stack(...args), { code, stdout: /^$/, stderr }, String(stderr));
});
