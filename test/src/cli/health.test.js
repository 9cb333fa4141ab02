import t from 'tap';
import { monitorHandler } from 'overtree/monitor';
import { monitoredRuns } from '../../fixtures/monitor/runs.js';
import {
  CLI,
  cli,
  degrade,
  inline,
  monitored,
  serve,
  service,
  slowToReturn,
  TOKEN,
} from '../../fixtures/monitor/support.js';
import { order } from '../../fixtures/monitor/suspects.js';
import { next, start, startNode, until } from '../../support/index.js';

const health = (args, env) => cli(['health', '--timeout', '1m', ...args], env);

t.test('the exit code follows the status, and is 3 once the monitor has gone', async (t) => {
  const { sup, url, close } = await monitored(t, { name: 'shop', children: [slowToReturn('db')] });
  await sup.run(inline('ping'));
  t.match(await health([url]), { code: 0, stdout: /^shop is ok, up .*\nTasks: 0 running, 0 queued, 1 ok/ });
  await degrade(sup, 'db', 'lost');
  t.match(await health([url]), { code: 1, stdout: /is degraded.*! Child "db" is restarting: lost/s });

  const unread = startNode(t, [CLI, 'health', url, '--timeout', '1m']);
  unread.child.stdout.destroy();
  t.has(await unread.closed, { code: 1, stderr: '' }, 'also when nobody reads the output');

  await sup.stop();
  t.match(await health([url]), { code: 2, stdout: /is down.*has stopped/s });
  await close();
  t.match(await health([url, '--json']), { code: 3, stdout: /^$/, stderr: /Cannot reach .*ECONNREFUSED/ });
});

t.test(
  'nothing from the server reaches the terminal as a command, and --json loses none of it',
  async (t) => {
    const name = 'a\x1b[2J\x9b0m\u202e\nb';
    const { sup, url } = await monitored(t, { name, children: [slowToReturn('db')] });
    await degrade(sup, 'db', name);
    const [plain, json] = await Promise.all([health([url]), health([url, '--json'])]);
    t.match(plain.stdout, 'a\\u001b[2J\\u009b0m\\u202e b is degraded');
    t.match(plain.stdout + json.stdout, /^[\n -~]+$/);
    t.equal(json.code, 1);
    t.has(JSON.parse(json.stdout), { name, status: 'degraded', tree: [{ id: 'db', error: name }] });
  },
);

t.test(
  'warnings are beside the status, and failures are grouped with their counts and workers',
  async (t) => {
    const { sup, url } = await monitored(t, {
      name: 'shop',
      pools: { thread: { size: 1 } },
      children: [service('db')],
    });
    const restarted = next(sup, 'child.start');
    sup.get('db').exit(new Error('lost'));
    await restarted;
    for (let i = 0; i < 30; i++) await sup.spawn(order, { kind: 'nails' }, { isolation: 'thread' }).outcome;
    await until(() => sup.health().warnings.length > 0);

    for (const command of ['health', 'top']) {
      const { code, stdout } = await cli([command, url, '--timeout', '1m']);
      t.equal(code, 0);
      for (const line of [
        /^shop is ok, with 1 warning, up /,
        /^Warning: .*"order"/m,
        /^db +service +running +1 +crashed at [\d:]{8}: lost$/m,
        /^[\d:]{8} +30 +0 +order +error +thread-1 +out of stock ← no nails$/m,
        /^[\d:]{8} +1 +0 +child db +crashed +- +lost$/m,
      ])
        t.match(stdout, line);
    }
  },
);

t.test("a journal's runs have a line under that of the tasks, and without one there is none", async (t) => {
  const [journalled, plain] = [await monitoredRuns(t), await monitored(t)];
  for (const command of ['health', 'top']) {
    const { code, stdout } = await cli([command, journalled.url, '--timeout', '1m']);
    t.equal(code, 0);
    t.equal(stdout.split('\n')[2], 'Runs: 1 running, 2 queued, 3 waiting, 6 ok, 4 failed, 5 cancelled');
    t.match(await cli([command, plain.url, '--timeout', '1m']), { code: 0, stdout: /^Tasks: .*\n\n/m });
  }
});

t.test('a monitor of an earlier release, with no warnings or groups, is still shown', async (t) => {
  const sup = await start(t, { name: 'shop' });
  await sup.spawn(order, { kind: 'nails' }, { isolation: 'inline' }).outcome;
  const earlier = JSON.stringify({ ...sup.health(), warnings: undefined, failureGroups: undefined });
  const { url } = await serve(t, (_, response) => response.end(earlier));
  t.match(await health([url]), {
    code: 0,
    stdout: /^shop is ok, up .* 1 +0 +order +error +- +out of stock/s,
  });
});

t.test('the token comes from --token, or else from OVERTREE_TOKEN', async (t) => {
  const { url } = await monitored(t, {}, { token: TOKEN });
  t.equal((await health([url, '--token', TOKEN], { OVERTREE_TOKEN: 'wrong' })).code, 0);
  t.equal((await health([url], { OVERTREE_TOKEN: `${TOKEN}\n` })).code, 0);
  t.match(await health([url], { OVERTREE_TOKEN: '' }), { code: 3, stderr: /needs a token/ });
  t.match(await health([url, '--token', 'wrong']), { code: 3, stderr: /refused the token/ });
});

t.test("the URL may be the monitor's or its /health, with or without a scheme", async (t) => {
  const { url } = await serve(t, monitorHandler(await start(t), { prefix: '/ops' }));
  for (const address of [`${url}/ops`, `${url}/ops/#top`, `${url.slice('http://'.length)}/ops/health`])
    t.equal((await health([address])).code, 0, address);
  t.match(await health([url]), { code: 3, stderr: /answered 404.*Check the URL/ });
});

t.test('what is not a monitor is never taken for a healthy one', async (t) => {
  const asked = [];
  const answers = {
    '/page/health': (response) => response.end('<h1>ok</h1>'),
    '/other/health': (response) => response.end('{"status":"ok"}'),
    '/moved/health': (response) => response.writeHead(302, { location: '/elsewhere' }).end(),
  };
  const { url } = await serve(
    t,
    (request, response) => (asked.push(request.url), answers[request.url]?.(response)),
  );
  for (const path of Object.keys(answers))
    t.match(await health([url + path]), { code: 3, stderr: /not with a supervisor's health/ }, path);
  t.strictSame(asked, Object.keys(answers), 'a redirect is not followed');
  t.match(await health([`${url}/silent`, '--timeout', '50ms']), { code: 3, stderr: /no answer within 50ms/ });
});

t.test('a bad URL, token or time is a usage error that repeats no secret', async (t) => {
  const { url } = await monitored(t);
  for (const [args, stderr] of [
    [[url.replace('http', 'ftp')], /http or https/],
    [[url.replace('//', '//me:hunter2@')], /Use --token/],
    [[url, '--token', 'hunter2 x'], /no spaces/],
    [[url, '--timeout', '5'], /with its unit/],
  ]) {
    const result = await health(args);
    t.match(result, { code: 64, stderr });
    t.notMatch(result.stderr, 'hunter2');
  }
});

t.test('neither a noisy task nor a large healthy tree hides the trouble', async (t) => {
  const rooms = Array.from({ length: 250 }, (_, i) => slowToReturn(`room${i}`));
  const { sup, url } = await monitored(t, { children: [service('db'), { id: 'rooms', children: rooms }] });
  const fail = (name, message, options) =>
    sup.spawn(inline(name, () => Promise.reject(new Error(message)), options)).outcome;
  const breaker = { failures: 1, period: '1h', cooldown: '1h' };
  const billing = inline('billing', () => Promise.reject(new Error('no ledger')), { breaker });
  while ((await sup.spawn(billing).outcome).status !== 'rejected');
  for (let i = 0; i < 11; i++) await fail(`rare${i}`, 'disk full');
  for (const letter of 'abcdefghi') await fail('noisy', `cannot send ${letter}`);
  for (let i = 0; i < 20; i++) await sup.run(inline('busy'));
  await degrade(sup, 'rooms/room240', 'flooded');

  for (const command of ['health', 'top']) {
    const { stdout } = await cli([command, url, '--timeout', '1m']);
    t.match(stdout, /^FAILED .*\n.* billing +error +- +no ledger$/m, "a breaker's cause comes first");
    t.equal(stdout.match(/disk full$/gm).length, 11, 'every name has a row');
    t.match(stdout, /child rooms\/room240 .*\n… 9 more\n$/);
    t.match(stdout, /^CHILD .*\nrooms .*\n {2}room240 +service +restarting .*flooded$/m);
    t.match(stdout, /^db +service +running +0\n… 232 more: 232 running$/m);
    if (command === 'top') t.match(stdout, /^TASK .*\nbilling .*\nnoisy /m);
  }
});

t.test('one task has at most three causes listed', async (t) => {
  const { sup, url } = await monitored(t);
  const noisy = inline('noisy', (letter) => Promise.reject(new Error(`cannot send ${letter}`)));
  for (const letter of 'abcde') await sup.spawn(noisy, letter).outcome;
  t.match((await health([url])).stdout, /CAUSE\n.*send e\n.*send d\n.*send c\n… 2 more\n$/);
});
