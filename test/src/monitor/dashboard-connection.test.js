/* global getSelection */
import t from 'tap';
import { monitorHandler, serveMonitor } from 'overtree/monitor';
import { open, skip } from '../../fixtures/monitor/browser.js';
import {
  degrade,
  inline,
  monitored,
  serve,
  service,
  slowToReturn,
  TOKEN,
} from '../../fixtures/monitor/support.js';
import { next, start, until } from '../../support/index.js';

/** A monitor whose event streams the test can count, end and refuse. */
async function behindProxy(t, sup, options) {
  const monitor = monitorHandler(sup, options);
  const proxy = { streams: new Set(), down: false };
  const { url } = await serve(t, (request, response) => {
    if (request.url.startsWith('/events')) {
      if (proxy.down) return void response.writeHead(502).end();
      proxy.streams.add(response.on('close', () => proxy.streams.delete(response)));
    }
    monitor(request, response);
  });
  return Object.assign(proxy, { url });
}

t.test('after a restart it has no false rate, and lets go of a task that is gone', { skip }, async (t) => {
  // It is the older, so its uptime does not give the restart away.
  const second = await start(t, { name: 'second' });
  const { sup, url, port, close } = await monitored(t, { name: 'first' }, { token: TOKEN });
  for (let i = 0; i < 50; i++) await sup.run(inline('ping'));
  const { page, shows, texts } = await open(t, `${url}/#token=${TOKEN}`);
  await shows('#connection', 'Live');
  await page.click('#tasks button');
  await shows('#charted', 'ping');
  await close();
  await shows('#connection', /Reconnecting · last seen/);
  t.equal(await page.title(), 'first · offline');

  t.teardown((await serveMonitor(second, { port, token: TOKEN })).close);
  await shows('h1', 'second');
  t.strictSame(await texts('#charted'), ['']);
  await shows('#activity', 'The service restarted meanwhile');
  await shows('#throughput .legend', /^0ok\/s/);
  const lines = await page
    .locator('#throughput .line')
    .evaluateAll((all) => all.map((line) => line.getAttribute('d')));
  t.strictSame(new Set(lines.join().match(/(?<=\d,)[-\d.]+/g)), new Set(['100.0']));
});

t.test('a disconnection is marked, and a crash during it is found afterwards', { skip }, async (t) => {
  const sup = await start(t, { children: [service('db')] });
  const proxy = await behindProxy(t, sup);
  const { page, shows, texts } = await open(t, proxy.url);
  await shows('#activity', 'No restarts or crashes');
  t.equal(await page.locator('rect.gap').count(), 0);

  proxy.down = true;
  for (const stream of proxy.streams) stream.destroy();
  await shows('#connection', 'Reconnecting (HTTP 502)');
  await shows('#activity', 'This page is not connected');
  t.notMatch(await page.textContent('#queue .times'), /now|ago/);
  const restarted = next(sup, 'child.start');
  sup.get('db').exit(new Error('lost'));
  await restarted;

  proxy.down = false;
  await shows('#connection', 'Live');
  t.match(await texts('#activity li'), [/was not connected until \d.*not listed/]);
  t.notMatch(await page.textContent('#activity'), /No restarts|service restarted/);
  await shows('#queue .times', /not connected.*now/);
  t.equal(await page.locator('rect.gap').count(), 3, 'each chart has the gap');
  await shows('#failures li', /db.*lost/);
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

t.test('an update keeps what is selected, and a paused page holds still and says so', { skip }, async (t) => {
  const { sup, url } = await monitored(t, { name: 'shop', children: [slowToReturn('db')] });
  const { page, shows } = await open(t, url);
  await page.locator('#tree .name').selectText();
  await sup.run(inline('ping'));
  await shows('#tasks', 'ping');
  t.equal(await page.evaluate(() => String(getSelection())), 'db');

  await page.click('#pause');
  t.match(await page.textContent('#connection'), /^Paused at [^·]+$/);
  t.notMatch(await page.textContent('#queue .times'), /now|ago/);
  await degrade(sup, 'db', 'lost');
  await shows('#connection', /^Paused at .* · now degraded$/);
  t.equal(await page.title(), 'shop · degraded · paused');
  // This draws the page again.
  await page.click('#tasks button');
  t.notMatch(await page.textContent('main'), 'lost');

  await page.click('#pause');
  t.equal(await page.textContent('#connection'), 'Live');
  t.match(await page.textContent('#reasons'), 'lost');
  t.match(await page.textContent('#activity'), 'lost');
});

t.test('seven tabs share one stream, and go on when the tab that reads it is closed', { skip }, async (t) => {
  const sup = await start(t, { name: 'shop', children: [service('db')] });
  const proxy = await behindProxy(t, sup, { token: TOKEN });
  const tabs = [];
  while (tabs.length < 7) {
    tabs.push(await open(t, `${proxy.url}/#token=${TOKEN}`, { beside: tabs[0]?.page }));
    await tabs.at(-1).shows('#connection', 'Live');
  }
  await until(() => proxy.streams.size === 1);
  const stranger = await open(t, proxy.url, { beside: tabs[0].page });
  await stranger.shows('#connection', 'Locked');

  sup.get('db').exit(new Error('lost'));
  for (const { shows, texts } of tabs) {
    await shows('#activity', 'db restarted');
    t.strictSame(await texts('#activity .trouble > div'), ['db crashed lost'], 'it is told once');
  }
  t.notMatch(await stranger.page.textContent('body'), /shop|lost/, 'a tab without the token gets nothing');

  await tabs.shift().page.close();
  await sup.run(inline('ping'));
  for (const { shows } of tabs) await shows('#tasks', 'ping');
  await tabs[0].shows('#activity .gap', 'was not connected');
  await t.resolves(until(() => proxy.streams.size === 1));
});

t.test('a tab takes the stream over from one that has stopped running', { skip }, async (t) => {
  const sup = await start(t);
  const proxy = await behindProxy(t, sup);
  const first = await open(t, proxy.url);
  await first.shows('#connection', 'Live');
  const second = await open(t, proxy.url, { beside: first.page });
  await second.shows('#connection', 'Live');
  await until(() => proxy.streams.size === 1);

  const devtools = await first.page.context().newCDPSession(first.page);
  await devtools.send('Debugger.enable');
  const stopped = new Promise((resolve) => devtools.once('Debugger.paused', resolve));
  await Promise.all([devtools.send('Debugger.pause'), stopped]);
  await sup.run(inline('ping'));
  await second.shows('#tasks', 'ping');

  await devtools.send('Debugger.disable');
  await first.shows('#tasks', 'ping');
  await t.resolves(until(() => proxy.streams.size === 1));
});
