/* global document, window */
import { readFile } from 'node:fs/promises';
import express from 'express';
import t from 'tap';
import { monitorHandler, serveMonitor } from 'overtree/monitor';
import { thread as counter } from '../../fixtures/actors.js';
import { open, PHONE, skip } from '../../fixtures/monitor/browser.js';
import { cutOff } from '../../fixtures/monitor/looks.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import { inline, monitored, serve, TOKEN } from '../../fixtures/monitor/support.js';
import { charge, frameAt, render } from '../../fixtures/monitor/marked-lines.js';
import { next, seen, start, until } from '../../support/index.js';

const DIAGNOSTICS = { token: TOKEN, diagnostics: true };
const HTML = `<img src=x onerror=window.obeyed=1>`;
const pools = { thread: { size: 1 } };

t.test('one click gives the task, the worker, the reason and the line', { skip }, async (t) => {
  const { sup, url } = await monitored(t, { pools }, DIAGNOSTICS);
  await sup.spawn(charge, { message: HTML, order: HTML }).outcome;
  // On a busy machine, a worker may not say in time where it is.
  const { worker } = await until(async () => {
    const outcome = await sup.spawn(render, '/pricing', { timeout: 500 }).outcome;
    return outcome.error.taskStack?.includes('parseLinks') && outcome;
  });

  const { page, shows } = await open(t, `${url}/#token=${TOKEN}`, { viewport: PHONE });
  await page.click('#failures .entry:has-text("It was computing")');
  await shows(
    '#sheet',
    new RegExp(`^rendertimeout.*longer than its timeout.*Worker${worker}.*It wascomputing`),
  );
  await shows('#sheet mark', new RegExp(`parseLinks.*${frameAt('spins')}`));
  await shows('#sheet pre', '/pricing');
  t.strictSame(await page.evaluate(cutOff), []);
  await page.click('text=Close');

  await page.click('#failures .entry:has-text("charge")');
  await shows('#sheet mark', frameAt('throws'));
  await shows('#sheet [data-key="About the call"]', HTML);
  await shows('#sheet .message', HTML);
  t.strictSame(await page.evaluate(() => [document.images.length, window.obeyed]), [0, undefined]);

  await sup.spawn(charge, { message: HTML, order: 'second' }).outcome;
  await shows('#sheet', 'It has happened 1 more time since.');
  t.notMatch(await page.textContent('#sheet'), 'second', 'it holds still while it is read');
  await page.click('text=Refresh');
  await shows('#sheet', /Count2.*second/s);
  await page.click('#sheet [data-action=worker]');
  await shows('#sheet', /^thread-\d+.*Take stack/);
});

t.test("the keyboard takes a busy worker's stack, and downloads its profile", { skip }, async (t) => {
  const sup = await start(t, { pools });
  const { url } = await serve(t, express().use('/ops', monitorHandler(sup, DIAGNOSTICS)));
  const { page, shows, tabTo, focusedText } = await open(t, `${url}/ops#token=${TOKEN}`);
  await shows('#connection', 'Live');
  const handle = sup.spawn(render, HTML, { slowAfter: 300 });
  await seen(handle, 'spinning');
  await shows('#activity li', /render was still running after .* on thread-1.*It was /);

  await tabTo('#workers button');
  await page.keyboard.press('Enter');
  await tabTo('[data-action=stack]');
  await page.keyboard.press('Enter');
  await shows('#sheet [role=status]', 'it was computing');
  await shows('#sheet mark', frameAt('spins'));
  await shows('#sheet .calls pre', HTML);
  t.equal(await focusedText(), 'Take stack');

  await tabTo('[data-action=profile][data-value="1"]');
  const [download] = await Promise.all([page.waitForEvent('download'), page.keyboard.press('Enter')]);
  t.match(download.suggestedFilename(), /^thread-1.*\.cpuprofile$/);
  const { nodes } = JSON.parse(await readFile(await download.path(), 'utf8'));
  t.ok(nodes.some(({ callFrame }) => callFrame.url.endsWith('marked-lines.js')));
  t.equal(handle.status, 'running');

  handle.cancel();
  await shows('#sheet', 'This worker has exited');
  await shows('#sheet mark', frameAt('spins'));
  await page.keyboard.press('Escape');
  await t.resolves(page.locator('#workers .body:focus').waitFor(), 'the focus goes back to its card');
});

t.test(
  "a child's worker can be inspected, a remote one cannot, and a refusal is shown",
  { skip },
  async (t) => {
    const children = [{ id: 'store', children: [{ id: 'index', actor: counter }] }];
    const { sup, url } = await monitored(t, { children, pools: { far: remotePool } }, DIAGNOSTICS);
    const { page, shows } = await open(t, `${url}/#token=${TOKEN}`);
    await page.click('#workers >> text=node-a');
    await shows('#sheet', 'cannot be inspected');
    t.equal(await page.locator('#sheet [data-action=stack]').count(), 0);
    await page.mouse.click(5, 400);

    await page.click('#pause');
    await page.click('#workers >> text=child:store/index-1');
    await page.click('text=Take stack');
    await shows('#sheet [role=status]', 'it was waiting');
    const exited = next(sup, 'worker.exit');
    await sup.terminateChild('store/index');
    await exited;
    await page.click('text=Take stack');
    await shows('#sheet .bad', /child:store\/index-1/);
  },
);

t.test('without diagnostics it says how to turn them on, and has no stack or data', { skip }, async (t) => {
  const { sup, url } = await monitored(t, { pools }, { token: TOKEN });
  await sup.spawn(charge, { message: 'declined', order: 'private' }).outcome;
  const { page, shows } = await open(t, `${url}/#token=${TOKEN}`);
  await page.click('#failures .entry');
  await shows('#sheet', /declined.*does not serve stacks.*diagnostics: true/);
  t.notMatch(await page.textContent('body'), /private|marked-lines/);
  await page.click('#sheet [data-action=worker]');
  await shows('#sheet', /^thread-1.*does not serve stacks or profiles.*diagnostics: true/);
  t.equal(await page.locator('#sheet [data-action=stack]').count(), 0);
});

t.test('an open failure is not mixed up with one of the next run of the service', { skip }, async (t) => {
  const { sup, url, port, close } = await monitored(t, { name: 'first', pools }, DIAGNOSTICS);
  const second = await start(t, { name: 'second', pools });
  await sup.spawn(charge, { message: 'declined' }).outcome;
  await second.spawn(charge, { message: 'expired' }).outcome;
  const { page, shows } = await open(t, `${url}/#token=${TOKEN}`);
  await page.click('#failures .entry');
  await shows('#sheet mark', frameAt('throws'));

  await close();
  t.teardown((await serveMonitor(second, { port, ...DIAGNOSTICS })).close);
  await shows('#sheet', 'thread-1 (gone)');
  await page.click('text=Refresh');
  await shows('#sheet', /declined.*no longer keeps this failure/s);
});

t.test('a line of a stack that is HTML stays text', { skip }, async (t) => {
  const { sup, url } = await monitored(t, {}, DIAGNOSTICS);
  const stack = `Error: forged\n    at ${HTML} (/app/page.js:1:1)`;
  await sup.spawn(inline('forge', () => Promise.reject(Object.assign(new Error('forged'), { stack }))))
    .outcome;
  const { page, shows } = await open(t, `${url}/#token=${TOKEN}`);
  await page.click('#failures .entry');
  await shows('#sheet mark', HTML);
  t.equal(await page.locator('img').count(), 0);
});
