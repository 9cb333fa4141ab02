import t from 'tap';
import { open, PHONE, skip } from '../../fixtures/monitor/browser.js';
import { degrade, inline, monitored, slowToReturn } from '../../fixtures/monitor/support.js';
import { flaky } from '../../fixtures/tasks.js';

const fail = (sup, name, message) =>
  sup.spawn(inline(name, () => Promise.reject(new Error(message)))).outcome;

t.test("a task's count leads to its failures alone, and there is a way back", { skip }, async (t) => {
  const { sup, url } = await monitored(t, { children: [slowToReturn('send')] });
  await degrade(sup, 'send', 'a child of the same name');
  await fail(sup, 'send', 'no route');
  await fail(sup, 'sendAll', 'too many');
  for (const word of ['one', 'two', 'three', 'four']) await fail(sup, 'noisy', `cannot send ${word}`);
  const { page, texts, shows } = await open(t, url);
  await page.fill('#failures input', 'cannot');

  await page.click('#tasks tr[data-key=send] [data-action=failuresOf]');
  t.strictSame(await texts('#failures .message'), ['no route']);
  t.equal(await page.inputValue('#failures input'), '');
  await shows('#failures .scope', 'Only task send');
  await page.click('text=Show all failures');
  t.equal((await texts('#failures .entry')).length, 6);
  t.equal(await page.locator('#failures .body:focus').count(), 1);
});

t.test('the row of the other tasks leads to the failures of those that have no row', { skip }, async (t) => {
  const { sup, url } = await monitored(t);
  await fail(sup, 'early', 'has a row');
  for (let i = 0; i < 1000; i++) await sup.run(inline(`task${i}`));
  await fail(sup, 'late', 'has none');
  const { page, texts } = await open(t, url);
  await page.click('#tasks tr[data-key="(other)"] [data-action=failuresOf]');
  t.strictSame(await texts('#failures .message'), ['has none']);
});

t.test('causes that are still happening come first, and keep their places', { skip }, async (t) => {
  const { sup, url } = await monitored(t);
  for (const name of ['outage', 'second']) await fail(sup, name, 'down');
  for (let i = 0; i < 10; i++) await fail(sup, `blip${i}`, 'once');
  for (const name of ['outage', 'second']) await fail(sup, name, 'down');
  const { shows, texts } = await open(t, url);
  await shows('#failures li', /^outage.*×2/);
  const before = await texts('#failures .name');
  t.strictSame(before.slice(0, 4), ['outage', 'second', 'blip9', 'blip8']);
  await fail(sup, 'outage', 'down');
  await shows('#failures li', /^outage.*×3/);
  t.strictSame(await texts('#failures .name'), before);
});

t.test('on a phone, the count of retried calls leads to their causes', { skip }, async (t) => {
  const { sup, url } = await monitored(t);
  await sup.run(flaky, { until: 5 }, { retry: { attempts: 5, on: ['error'], backoff: { initial: 1 } } });
  const { page, shows } = await open(t, url, { viewport: PHONE });
  await shows('#tasks', 'flaky');
  const retried = page.getByRole('button', { name: '4 retried: show why' });
  if (!t.ok(await retried.isVisible())) return;
  await retried.click();
  await shows('#failures .scope', 'Only task flaky');
});
