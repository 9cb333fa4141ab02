/* global document, window */
import { once } from 'node:events';
import t from 'tap';
import { monitorHandler } from 'overtree/monitor';
import { thread as counter } from '../../fixtures/actors.js';
import { open, skip } from '../../fixtures/monitor/browser.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import {
  degrade,
  get,
  inline,
  monitored,
  serve,
  service,
  slowToReturn,
} from '../../fixtures/monitor/support.js';
import { gate } from '../../fixtures/tasks.js';
import { seen, start } from '../../support/index.js';

t.test('the page forbids everything that it does not need', async (t) => {
  const policy = (await get((await monitored(t)).url)).headers['content-security-policy'];
  t.match(policy, /^default-src 'none'; .*frame-ancestors 'none'/);
  t.notMatch(policy, /unsafe|\*|http/);
});

t.test('it shows the tree, workers, running tasks, charts and failures, live', { skip }, async (t) => {
  const { sup, url } = await monitored(t, {
    name: 'shop',
    pools: { far: remotePool },
    children: [
      { id: 'store', children: [service('db'), slowToReturn('cache'), { id: 'index', actor: counter }] },
    ],
  });
  const { page, shows } = await open(t, url);
  await shows('#identity', /shop\s*ok/);
  await shows('#failures', 'Nothing has failed');

  const parent = sup.spawn(inline('report', (_, ctx) => ctx.run(gate, undefined, { isolation: 'thread' })));
  await seen(parent, 'waiting');
  const charge = inline('charge', () =>
    Promise.reject(new Error('declined', { cause: new Error('no funds') })),
  );
  for (let i = 0; i < 3; i++) await sup.spawn(charge).outcome;
  sup.get('store/db').exit(new Error('dropped'));
  await degrade(sup, 'store/cache', 'evicted');

  await shows('#reasons', /"store\/cache" is restarting: evicted/);
  t.match(await page.title(), /^shop · degraded/);
  await shows('#tree li li', /^db.*1 restart.*running/);
  await shows('#tree li li', /^cache.*restarting.*evicted/);
  await shows('#workers tr', /^thread-1.*busy.*gate/);
  await shows('#workers tr', /^child:store\/index-1/);
  await shows('#workers tr', /^far.*remote · 1 node · 1,234 in the backlog/);
  await shows('#workers tr', /^node-a.*transcode 1\.5 s.*50%/);
  await shows('#running li:has(> .row:has-text("report")) li', /^gate.*thread/);
  await shows('#failures li', /charge.*error.*×3.*declined.*caused by no funds/);
  await shows('#activity li', /store\/db crashed.*dropped/);
  await shows('#queue .legend', /^0queued2running$/);
  await shows('#latency .legend', /ms.*charge/);
  const heights = (await page.getAttribute('#throughput .line.bad', 'd')).match(/(?<=,)[\d.]+/g).map(Number);
  t.ok(Math.min(...heights) < 100, 'the failures lift their line off the axis');

  await page.click('#tasks tr[data-key=gate] td:last-child');
  await shows('#charted', /only gate/);
  await shows('#queue .legend', /^0queued1running$/);
  await page.click('text=Chart all tasks');
  await shows('#queue .legend', /^0queued2running$/);
  parent.cancel();
  await sup.stop();
  await shows('#identity', /down.*stopped/);
});

t.test('names and messages that are HTML stay text', { skip }, async (t) => {
  const html = `"><img src=x onerror="window.obeyed=1">`;
  const { sup, url } = await monitored(t, { name: html, children: [slowToReturn(html)] });
  const { page, shows } = await open(t, url);
  await shows('h1', html);
  const handle = sup.spawn(inline(html, (_, { signal }) => once(signal, 'abort')));
  for (const name of [html, '__proto__'])
    await sup.spawn(inline(name, () => Promise.reject(Object.assign(new Error(html), { code: html }))))
      .outcome;
  await degrade(sup, html, html);
  for (const id of ['reasons', 'tree', 'running', 'tasks', 'failures', 'activity', 'latency'])
    await shows(`#${id}`, html);
  await page.locator('#tasks button', { hasText: html }).click();
  await shows('#charted', html);
  await shows('#tasks', '__proto__');
  await page.locator('#failures .entry').first().click();
  await shows('#sheet', html);
  t.strictSame(await page.evaluate(() => [document.images.length, window.obeyed]), [0, undefined]);
  handle.cancel();
});

t.test(
  "it shows the failures of a snapshot that has only an earlier release's fields",
  { skip },
  async (t) => {
    const sup = await start(t);
    await sup.spawn(inline('charge', () => Promise.reject(new Error('declined')))).outcome;
    const health = () => ({ ...sup.health(), warnings: undefined, failureGroups: undefined });
    const { url } = await serve(t, monitorHandler(Object.create(sup, { health: { value: health } })));
    const { shows } = await open(t, url);
    await shows('#failures li', /^charge.*×1declined/);
  },
);
