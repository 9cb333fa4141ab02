import t from 'tap';
import { thread as counter } from '../../fixtures/actors.js';
import { open, skip } from '../../fixtures/monitor/browser.js';
import { degrade, inline, monitored, service, slowToReturn } from '../../fixtures/monitor/support.js';
import { exit, flaky, spin } from '../../fixtures/tasks.js';
import { next, seen, until } from '../../support/index.js';

const failing = (name) => inline(name, (message) => Promise.reject(new Error(message)));
const numbered = (length, make) => Array.from({ length }, (_, index) => make(index));

t.test('a worker has one name everywhere, with its task and the reason for its end', { skip }, async (t) => {
  const pools = { thread: { size: 1 }, images: { isolation: 'thread', size: 1 } };
  const { sup, url } = await monitored(t, { pools });
  // With another pool's thread started first, Node's numbers for threads are not those of the ids.
  await sup.run(flaky, { until: 1 }, { pool: 'images' });
  const { shows, texts } = await open(t, url);
  await shows('#workers tr', /^images-1/);

  const spinning = sup.spawn(spin, undefined, { pool: 'thread', timeout: 500, grace: 0 });
  await seen(spinning, 'spinning');
  await spinning.outcome;
  await sup.spawn(exit, 3, { pool: 'images' }).outcome;
  await shows('#failures li', /^spin.*timeout of 500ms on thread-1.*on thread-1/s);
  await shows('#failures li', /^exit.*crashed.*images-1.*on images-1/s);
  await shows('#activity li', /thread-1 was killed while running spin.*timeout/);
  await shows('#activity li', /images-1 exited while running exit/);
  t.notMatch((await texts('main')).join(), /thread \d/i);
});

t.test('every cause is there after the fact, with a true count', { skip }, async (t) => {
  const { sup, url } = await monitored(t, { children: [service('db'), { id: 'index', actor: counter }] });
  await sup.spawn(failing('rare'), 'disk full').outcome;
  await sup.run(flaky, { until: 2 }, { retry: { attempts: 2, on: ['error'], backoff: { initial: 1 } } });
  await t.rejects(sup.actor('index').fail(), { code: 'E_FAR' });
  const restarted = next(sup, 'child.start');
  sup.get('db').exit(new Error('lost', { cause: new Error('ECONNRESET') }));
  await restarted;
  for (let i = 0; i < 60; i++) await sup.spawn(failing('noisy'), 'again').outcome;
  for (const word of ['one', 'two', 'three', 'four']) await sup.spawn(failing('noisy'), word).outcome;

  const { page, shows, texts } = await open(t, url);
  await shows('#failures li', /^noisy.*×60again/);
  await shows('#failures li', /^rare.*×1disk full/);
  await shows('#failures li', /^flaky.*attempt 1.*1 retried/);
  await shows('#failures li', /fail.*E_FAR.*too far.*caused by root.*on child:index-1/);
  await shows('#failures li', /^dbchild crashed.*lost.*caused by ECONNRESET/);
  await shows('#tree li', /^db.*running.*lost.*caused by ECONNRESET.*crashed .*\d\d:\d\d:\d\d/);

  t.equal((await texts('#failures .entry:has-text("noisy")')).length, 3, 'one task does not fill the list');
  await page.click('text=Show 2 more causes of noisy');
  t.equal((await texts('#failures .entry')).length, 5);
  await page.click('text=Show all failures');
  await page.fill('#failures input', 'econnreset');
  t.strictSame(await texts('#failures .name'), ['db']);
  await page.click('#tree .entry');
  await shows('#sheet', /^db.*lost.*caused by ECONNRESET/);
});

t.test('restarts and repeated crashes leave the crash that came first in sight', { skip }, async (t) => {
  const children = [
    {
      id: 'chain',
      strategy: 'rest_for_one',
      children: [service('db'), ...numbered(30, (i) => service(`user${i}`))],
    },
    service('flapper', { backoff: { initial: 1, max: 1 } }),
    { id: 'rooms', intensity: 1000, children: numbered(120, (i) => slowToReturn(`room${i}`)) },
  ];
  const { sup, url } = await monitored(t, { children, intensity: 1000 });
  const { shows } = await open(t, url);
  await shows('#connection', 'Live');
  const crash = async (path, message, last = path) => {
    const restarted = next(sup, 'child.start', (event) => event.path === last);
    sup.get(path).exit(new Error(message));
    await restarted;
  };
  await crash('chain/db', 'lost', 'chain/user29');
  for (let i = 0; i < 120; i++) await crash('flapper', `flap ${i}`);
  for (let i = 0; i < 120; i++) sup.get(`rooms/room${i}`).exit(new Error('flooded'));

  await shows('#activity li', /rooms\/room0, .* and \d+ more crashed flooded/);
  await shows('#activity li', /flapper crashed latest of 120flap 119/);
  await shows('#activity li', /chain\/db crashed lost/);
  await shows('#activity li', /chain\/user29, chain\/user28, chain\/user27 and \d+ more stopped/);
});

t.test(
  'a rare task that fails comes before the busy ones, and any task can be found',
  { skip },
  async (t) => {
    const { sup, url } = await monitored(t);
    for (const task of numbered(60, (i) => inline(`busy${i}`)))
      for (let i = 0; i < 3; i++) await sup.run(task);
    await sup.run(inline('quiet'));
    await sup.spawn(failing('rare'), 'disk full').outcome;
    await sup.spawn(failing('other'), 'no route').outcome;

    const { page, shows, texts } = await open(t, url);
    await shows('#tasks .note', '52 of 63 tasks');
    const names = () => texts('#tasks [data-action=chart]');
    const before = await names();
    t.strictSame(before.slice(0, 5), ['other', 'rare', 'busy0', 'busy1', 'busy2']);
    for (let i = 0; i < 10; i++) await sup.run(inline('busy20'));
    await shows('#tasks tr[data-key=busy20] td:nth-child(4)', '13');
    t.strictSame(await names(), before, 'the order does not follow the figures');

    await page.click('#tasks tr[data-key=rare] [data-action=failuresOf]');
    t.strictSame(await texts('#failures .message'), ['disk full']);
    await shows('#failures .scope', 'Only task rare');

    await page.fill('#tasks input', 'QUI');
    t.strictSame(await names(), ['quiet']);
    await page.click('#tasks [data-action=chart]');
    await shows('#latency .legend', /^[\d.]+ msp50/);
    await page.fill('#tasks input', 'nothing');
    await shows('#tasks', 'No task matches');
  },
);

t.test(
  'one broken child among hundreds comes first, and its ancestors are not green',
  { skip },
  async (t) => {
    const rooms = { id: 'rooms', children: numbered(250, (i) => slowToReturn(`room${i}`)) };
    const { sup, url } = await monitored(t, { children: [service('db'), { id: 'chat', children: [rooms] }] });
    await degrade(sup, 'chat/rooms/room240', 'flooded');
    const { page, shows, texts } = await open(t, url);
    await shows('#tree li li li', /^room240.*restarting.*flooded/);
    t.strictSame((await texts('#tree .name')).slice(0, 5), ['chat', 'rooms', 'room240', 'room0', 'room1']);
    for (const id of ['chat', 'rooms']) {
      await shows(`#tree li[data-key=${id}] > .row`, '1 in trouble');
      t.equal(await page.locator(`#tree li[data-key=${id}] > .row .good`).count(), 0);
    }
    t.equal(await page.locator('#tree li[data-key=db] > .row .dot.good').count(), 1);
  },
);

t.test(
  'while calls keep failing, the status has a warning beside it and is not green',
  { skip },
  async (t) => {
    const { sup, url } = await monitored(t, { name: 'shop' });
    const { page, shows, texts } = await open(t, url);
    await shows('#identity .good', 'ok');
    const icon = await page.getAttribute('#icon', 'href');

    const tasks = numbered(5, (i) => failing(`charge${i}`));
    await until(async () => {
      for (const task of tasks) await sup.spawn(task, 'declined').outcome;
      return sup.health().warnings.length === 5;
    });
    await shows('#identity', /ok5 warnings/);
    t.strictSame(await texts('#identity .good'), []);
    t.equal(await page.title(), 'shop · ok, 5 warnings');
    t.not(await page.getAttribute('#icon', 'href'), icon);
    t.equal((await texts('#warnings li')).length, 3);
    await page.click('text=Show 2 more');
    t.match(
      (await texts('#warnings li')).sort(),
      numbered(5, (i) => `"charge${i}"`),
    );
  },
);
