/* global location */
import express from 'express';
import t from 'tap';
import { monitorHandler, serveMonitor } from 'overtree/monitor';
import { open, skip } from '../../fixtures/monitor/browser.js';
import { monitored, serve, TOKEN } from '../../fixtures/monitor/support.js';
import { start } from '../../support/index.js';

t.test('it asks for the token under a prefix, and never puts it in a URL', { skip }, async (t) => {
  const sup = await start(t, { name: 'shop' });
  const asked = [];
  const app = express()
    .use((request, _, next) => (asked.push(`${request.url} ${request.headers.referer}`), next()))
    .use('/ops', monitorHandler(sup, { token: TOKEN }));
  const { url } = await serve(t, app);

  const { page, shows } = await open(t, `${url}/ops`);
  await shows('#login', 'needs its token');
  t.notOk(await page.isVisible('#refused'));
  for (const token of ['wrong', 'wröng €', TOKEN]) {
    await page.fill('#token', token);
    await page.press('#token', 'Enter');
    if (token !== TOKEN) await shows('#refused', 'refused');
  }
  await shows('h1', 'shop');
  await page.reload();
  await shows('h1', 'shop');

  const linked = await open(t, `${url}/ops/#token=${TOKEN}`);
  await linked.shows('h1', 'shop');
  t.equal(linked.page.url(), `${url}/ops/`, "a link's token leaves the address bar");
  t.strictSame(
    asked.filter((line) => !line.startsWith('/ops') || line.includes('sesame')),
    [],
  );
});

t.test('a link may carry any token, as it is or percent-encoded', { skip }, async (t) => {
  const sup = await start(t, { name: 'shop' });
  let tab;
  const links = [
    ['a%41b'],
    ['a%41b', 'a%2541b'],
    ['"%41<&#%zz'],
    ['%22%41'],
    [TOKEN, encodeURIComponent(TOKEN)],
  ];
  for (const [token, written = token] of links) {
    // Each has a port of its own, and so no stored token.
    const { url } = await serve(t, monitorHandler(sup, { token }));
    tab = await open(t, `${url}/#token=${written}`, { beside: tab?.page });
    await tab.shows('#connection', /Live|Locked/);
    t.equal(await tab.page.textContent('#connection'), 'Live', written);
  }
});

t.test("a link's token leaves the address bar, and displaces none that works", { skip }, async (t) => {
  const { sup, url, port, close } = await monitored(t, { name: 'shop' }, { token: TOKEN });
  const { page, shows } = await open(t, `${url}/#token=stale`);
  const follow = async (token) => {
    await page.evaluate((token) => void (location.hash = `token=${token}`), token);
    await t.resolves(page.waitForURL(`${url}/`), `${token} leaves the address bar`);
  };
  await shows('#refused', 'refused');
  await follow(TOKEN);
  await shows('#connection', 'Live');

  await follow('stale');
  await page.reload();
  await shows('#connection', /Live|Locked/);
  t.equal(await page.textContent('#connection'), 'Live', 'after a stale link in a connected tab');
  await page.goto(`${url}/?again#token=stale`);
  await shows('#connection', /Live|Locked/);
  t.equal(await page.textContent('#connection'), 'Live', 'after a stale link that loads the page');
  t.equal(page.url(), `${url}/?again`);

  await page.goto(`${url}/`);
  await shows('#connection', 'Live');
  await follow('rotated');
  await close();
  await shows('#connection', 'Reconnecting');
  t.teardown((await serveMonitor(sup, { port, token: 'rotated' })).close);
  await shows('#connection', /Live|Locked/);
  t.equal(
    await page.textContent('#connection'),
    'Live',
    "the link's token is used once the old one is refused",
  );
});
