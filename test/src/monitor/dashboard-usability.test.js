/* global document */
import { once } from 'node:events';
import t from 'tap';
import { DESKTOP, open, PHONE, skip } from '../../fixtures/monitor/browser.js';
import { contrasts, cutOff } from '../../fixtures/monitor/looks.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import { degrade, inline, monitored, slowToReturn, TOKEN } from '../../fixtures/monitor/support.js';
import { charge } from '../../fixtures/monitor/marked-lines.js';

const LONG = ['Pdf', 'Csv', 'Xml'].map((format) => `billing.invoices.generateMonthlyStatement${format}`);
const UNBROKEN = 'x'.repeat(90);

/** A page that has something of every colour on it, and long names in every card. */
async function troubled(t, viewport) {
  const children = [{ id: 'billing', children: [...LONG, UNBROKEN].map(slowToReturn) }];
  const options = { name: UNBROKEN, children, pools: { [LONG[0]]: remotePool } };
  const { sup, url, close } = await monitored(t, options, { token: TOKEN, diagnostics: true });
  const tab = await open(t, `${url}/#token=${TOKEN}`, { viewport });
  await tab.shows('#connection', 'Live');

  const breaker = { failures: 1, period: '1h', cooldown: '1h' };
  for (const name of [...LONG, UNBROKEN]) {
    const task = inline(name, () => Promise.reject(new Error(UNBROKEN)), { breaker });
    for (let i = 0; i < 2; i++) await sup.spawn(task).outcome;
  }
  await sup.spawn(charge, { message: 'declined', order: UNBROKEN }).outcome;
  const handle = sup.spawn(inline(`${LONG[0]}Preview`, (_, { signal }) => once(signal, 'abort')));
  t.teardown(() => void handle.cancel());
  await degrade(sup, `billing/${LONG[1]}`, 'lost');
  await tab.shows('#reasons', 'lost');
  return { ...tab, close };
}

t.test('long names can be told apart at any width, and hide no badge', { skip }, async (t) => {
  const { page, shows } = await troubled(t, PHONE);
  for (const name of LONG) {
    await shows('#tasks tr', `${name}breaker open`);
    for (const card of ['tree', 'failures']) await shows(`#${card} .name`, name);
  }
  for (const width of [390, 320, 700, 1000, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    t.strictSame(await page.evaluate(cutOff), [], `nothing is cut off at ${width} px`);
    t.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }

  await page.setViewportSize(PHONE);
  await page.click(`#tasks button:has-text("${UNBROKEN}")`);
  await page.click('#pause');
  await page.click(`#failures .entry:has-text("${UNBROKEN}")`);
  await shows('#sheet', 'Stack');
  t.strictSame(await page.evaluate(cutOff), [], 'nor in the details');
});

t.test('all text has a contrast of 4.5:1, in both themes', { skip }, async (t) => {
  const { page, shows, close } = await troubled(t, DESKTOP);
  const check = async (what) => {
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme });
      const all = await page.evaluate(contrasts);
      t.ok(all.length > 100);
      t.strictSame(
        all.filter(({ ratio }) => !(ratio >= 4.5)),
        [],
        `${what}, ${colorScheme}`,
      );
    }
  };
  // Each colour of pill is tried on each background, whether or not this service has given it cause.
  await page.click(`#tasks button:has-text("${LONG[0]}")`);
  await page.click('#pause');
  await page.evaluate(() => {
    document.body.dataset.connection = 'live';
    for (const parent of document.querySelectorAll('header, .words'))
      for (const tone of ['good', 'info', 'warn', 'bad', 'muted'])
        parent.append(
          Object.assign(document.createElement('span'), { className: `pill ${tone}`, textContent: tone }),
        );
  });
  await check('the page');
  await page.click('#pause');
  await page.click('#failures .entry:has-text("declined")');
  await shows('#sheet mark', 'marked-lines.js');
  await check('the details of a failure');
  await close();
  await shows('#connection', 'Reconnecting');
  await check('disconnected');
});

t.test('the focus stays on its task or failure while rows move', { skip }, async (t) => {
  const { sup, url } = await monitored(t);
  const call = (name, message) =>
    sup.spawn(inline(name, () => message && Promise.reject(new Error(message)))).outcome;
  for (const name of ['beta', 'gamma', 'omega']) await call(name);
  const { page, shows, texts, tabTo, focusedText } = await open(t, url, { viewport: PHONE });
  await shows('#tasks', 'omega');
  const names = () => texts('#tasks [data-action=chart]');

  await tabTo('#tasks input');
  await page.keyboard.type('a');
  await tabTo('#tasks [data-value=gamma]');
  for (let i = 0; i < 5; i++) await call('alpha');
  await call('omega', 'first');
  await shows('#failures', 'first');
  t.strictSame(await names(), ['omega', 'alpha', 'beta', 'gamma']);
  t.equal(await focusedText(), 'gamma', 'when others move past it');
  await call('gamma', 'second');
  await shows('#failures', 'second');
  t.strictSame(await names(), ['gamma', 'omega', 'alpha', 'beta']);
  t.equal(await focusedText(), 'gamma', 'when it moves itself');
  t.equal(await page.inputValue('#tasks input'), 'a');
  await page.keyboard.press('Enter');
  await shows('#charted', 'only gamma');

  await tabTo('#tasks [data-action=failuresOf][data-value=omega]');
  await page.keyboard.press('Enter');
  await page.keyboard.press('Tab');
  await call('omega', 'third');
  await shows('#failures li:first-child', 'third');
  await page.keyboard.press('Enter');
  await shows('#sheet', /^omega.*first/);
  await page.keyboard.press('Escape');
  t.match(await focusedText(), /^omega.*first/, 'and when its details are closed');
});

t.test('the keyboard goes on from the token form, and skips from card to card', { skip }, async (t) => {
  const { sup, url } = await monitored(t, { pools: { far: remotePool } }, { token: TOKEN });
  for (let i = 0; i < 40; i++) await sup.run(inline(`task${i}`));
  const { page, shows, focusedText } = await open(t, url);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const hasFocus = async (selector) => t.equal(await page.locator(`${selector}:focus`).count(), 1, selector);
  await page.fill('#token', TOKEN);
  await press('Enter');
  await shows('#connection', 'Live');
  await hasFocus('header');

  await press('Tab', 'Tab', 'Tab', 'Tab');
  t.equal(await focusedText(), 'Tasks');
  t.equal((await page.locator('#cards').boundingBox()).y, 0, 'the list of cards comes into sight');
  await press('Enter', 'Tab', 'Tab');
  t.equal(await focusedText(), 'task1');
  await press('Enter', 'Escape', 'Tab', 'Tab', 'Enter', 'Tab');
  t.equal(await focusedText(), 'node-a');

  await page.press('#charted button', 'Enter');
  await hasFocus('#throughput');
  await page.fill('#tasks input', 'task3');
  await press('Escape');
  await hasFocus('#tasks input');
});
