import t from 'tap';
import { monitorHandler } from 'overtree/monitor';
import { DESKTOP, open, PHONE, skip } from '../../fixtures/monitor/browser.js';
import { contrasts, cutOff } from '../../fixtures/monitor/looks.js';
import { monitoredRuns, RUNS } from '../../fixtures/monitor/runs.js';
import { monitored, serve } from '../../fixtures/monitor/support.js';
import { start } from '../../support/index.js';

t.test("a journal's runs are counted by status, and the counts follow it", { skip }, async (t) => {
  const { sup, url } = await monitoredRuns(t);
  const { shows, texts } = await open(t, url);
  await shows('#runs h2', 'Runs');
  t.strictSame(await texts('#runs dt'), Object.keys(RUNS));
  t.strictSame(await texts('#runs dd'), Object.values(RUNS).map(String));
  t.strictSame(await texts('#runs dd.bad'), [String(RUNS.failed)]);

  await sup.runs.cancel('waiting-0');
  await shows('#runs dl div', `cancelled${RUNS.cancelled + 1}`);
  await shows('#runs dl div', `waiting${RUNS.waiting - 1}`);
});

t.test('without a journal there is no card of runs', { skip }, async (t) => {
  const { url } = await monitored(t);
  const { page, shows } = await open(t, url);
  await shows('#running', 'Nothing is running.');
  t.equal(await page.locator('#runs').boundingBox(), null);
});

t.test('large counts can be read on a phone and a desktop, in both themes', { skip }, async (t) => {
  const sup = await start(t);
  const runs = {
    queued: 12_345_678,
    running: 1000,
    waiting: 0,
    ok: 987_654_321,
    failed: 123_456,
    cancelled: 7,
  };
  const health = sup.health.bind(sup);
  sup.health = () => ({ ...health(), runs });
  const { url } = await serve(t, monitorHandler(sup));
  const { page, shows } = await open(t, url);
  await shows('#runs dd', '987,654,321');
  for (const viewport of [DESKTOP, PHONE]) {
    await page.setViewportSize(viewport);
    t.strictSame(await page.evaluate(cutOff), [], `nothing is cut off at ${viewport.width} px`);
    const heights = await page.locator('#runs dd').evaluateAll((all) => all.map((each) => each.offsetHeight));
    t.equal(new Set(heights).size, 1, 'and no count wraps');
  }
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    t.strictSame(
      (await page.evaluate(contrasts)).filter(({ ratio }) => ratio < 4.5),
      [],
      colorScheme,
    );
  }
});
