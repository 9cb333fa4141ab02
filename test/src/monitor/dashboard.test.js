/* global document, getSelection, window */
import { once } from 'node:events';
import express from 'express';
import { chromium } from 'playwright-core';
import t from 'tap';
import { monitorHandler, serveMonitor } from 'overtree/monitor';
import { thread as counter } from '../../fixtures/actors.js';
import { gate } from '../../fixtures/tasks.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import {
  degrade,
  get,
  inline,
  monitored,
  serve,
  service,
  slowToReturn,
  TOKEN,
} from '../../fixtures/monitor/support.js';
import { program, seen, start, until } from '../../support/index.js';

const { path: executablePath, skip } = program('chromium', 'chromium-browser', 'google-chrome');
const browser = skip ? undefined : await chromium.launch({ executablePath, args: ['--no-sandbox'] });
t.teardown(() => browser?.close());

/** Opens a page. The test fails if its scripts throw, or it asks any other origin for anything. */
async function open(t, url, { fakeTime = false } = {}) {
  const page = await browser.newPage();
  if (fakeTime) await page.clock.install();
  const [requests, errors] = [[], []];
  page.setDefaultTimeout(60_000);
  page.on('request', (request) => requests.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on(
    'console',
    (message) => /Content Security|Trusted/.test(message.text()) && errors.push(message.text()),
  );
  t.teardown(async () => {
    await page.close();
    const outside = requests.filter((request) => !request.startsWith(new URL(url).origin));
    if (errors.length + outside.length > 0) throw new Error([...errors, ...outside].join('\n'));
  });
  await page.goto(url);
  const shows = (selector, hasText) =>
    t.resolves(page.locator(selector, { hasText }).first().waitFor(), `${selector} shows ${hasText}`);
  return { page, shows };
}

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
  t.equal(await page.title(), 'shop · degraded');
  await shows('#tree li li', /^db.*1 restart.*running$/);
  await shows('#tree li li', /^cache.*restarting.*evicted$/);
  await shows('#workers tr', /^thread-1.*busy.*gate/);
  await shows('#workers tr', /^store\/index/);
  await shows('#workers tr', /^far.*remote · 1 node · 1,234 in the backlog/);
  await shows('#workers tr', /^node-a.*transcode 1\.5 s.*50%/);
  await shows('#running li:has(> .row:has-text("report")) li', /^gate.*thread/);
  await shows('#failures li', /charge.*error.*×3.*declined.*caused by no funds/);
  await shows('#activity li', /store\/db crashed.*dropped/);
  await shows('#queue .legend', /^0queued2running$/);
  await shows('#latency .legend', /ms.*charge/);
  const heights = (await page.getAttribute('#throughput .line.bad', 'd')).match(/(?<=,)[\d.]+/g).map(Number);
  t.ok(Math.min(...heights) < 100, 'the failures lift their line off the axis');

  await page.click('[data-task=gate]');
  await shows('#queue', /gate0queued1running/);
  await page.setViewportSize({ width: 360, height: 700 });
  t.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, 'it fits a phone');
  parent.cancel();
  await sup.stop();
  await shows('#identity', /down\s*stopped/);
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
  await shows('#throughput', html);
  await shows('#tasks', '__proto__');
  t.strictSame(await page.evaluate(() => [document.images.length, window.obeyed]), [0, undefined]);
  handle.cancel();
});

t.test('it asks for the token under a prefix, and never puts it in a URL', { skip }, async (t) => {
  const sup = await start(t, { name: 'shop' });
  const asked = [];
  const app = express()
    .use((request, _, next) => (asked.push(`${request.url} ${request.headers.referer}`), next()))
    .use('/ops', monitorHandler(sup, { token: TOKEN }));
  const { url } = await serve(t, app);

  const { page, shows } = await open(t, `${url}/ops`);
  for (const token of ['wrong', 'wröng €', TOKEN]) {
    await page.fill('#token', token);
    await page.press('#token', 'Enter');
    if (token !== TOKEN) await shows('#refused', 'refused');
  }
  await shows('h1', 'shop');
  await page.reload();
  await shows('h1', 'shop');

  for (const written of [TOKEN, encodeURIComponent(TOKEN)]) {
    const linked = await open(t, `${url}/ops/#token=${written}`);
    await linked.shows('h1', 'shop');
    t.equal(linked.page.url(), `${url}/ops/`, "a link's token leaves the address bar");
  }
  t.strictSame(
    asked.filter((line) => !line.startsWith('/ops') || line.includes('sesame')),
    [],
  );
});

t.test('it reconnects to a service that has restarted, with no false rate', { skip }, async (t) => {
  // It is the older, so its uptime does not give the restart away.
  const second = await start(t, { name: 'second' });
  const { sup, url, port, close } = await monitored(t, { name: 'first' }, { token: TOKEN });
  for (let i = 0; i < 50; i++) await sup.run(inline('ping'));
  const { page, shows } = await open(t, `${url}/#token=${TOKEN}`);
  await shows('#connection', 'Live');
  await close();
  await shows('#connection', /Reconnecting · last seen/);
  t.equal(await page.title(), 'first · offline');

  t.teardown((await serveMonitor(second, { port, token: TOKEN })).close);
  await shows('h1', 'second');
  await shows('#throughput .legend', /^0ok\/s/);
  const lines = await page
    .locator('#throughput .line')
    .evaluateAll((all) => all.map((line) => line.getAttribute('d')));
  t.strictSame(new Set(lines.join().match(/(?<=\d,)[-\d.]+/g)), new Set(['100.0']));
});

t.test('it replaces a stream that has gone silent without closing', { skip }, async (t) => {
  const monitor = monitorHandler(await start(t, { name: 'shop' }));
  let silent;
  const { url } = await serve(t, (request, response) => {
    if (silent || !request.url.startsWith('/events')) return monitor(request, response);
    silent = response;
  });
  const { page, shows } = await open(t, url, { fakeTime: true });
  await until(() => silent);
  await page.clock.fastForward(10_000);
  await shows('h1', 'shop');
});

t.test('an update keeps what is selected, and Pause holds the page still', { skip }, async (t) => {
  const { sup, url } = await monitored(t, { children: [slowToReturn('db')] });
  const { page, shows } = await open(t, url);
  await page.locator('#tree .name').selectText();
  await sup.run(inline('ping'));
  await shows('#tasks', 'ping');
  t.equal(await page.evaluate(() => String(getSelection())), 'db');

  await page.click('#pause');
  await degrade(sup, 'db', 'lost');
  await until(async () => (await page.title()).endsWith('degraded'));
  t.equal(await page.textContent('#reasons'), '');
  await page.click('#pause');
  t.match(await page.textContent('#reasons'), 'lost');
});
