import t from 'tap';
import { codesOf, limitOf, times } from '../../../../fixtures/keys/support.js';
import { nest, tenants, withOptions } from '../../../../fixtures/keys/tasks.js';
import { failure, on, seen, start, until, WORKERS } from '../../../../support/index.js';

const ONE = { concurrency: 1 };
const sup = await start(t, on('thread'));

let made = 0;
/** The options of a task. A name of its own keeps its limits apart from those of other tests. */
const kind = (options) => ({ name: `nest ${++made}`, ...options });
const call = (options, ...calls) => ({ options, calls, together: true });
const spawn = ({ options, ...input }, where = sup) => where.spawn(withOptions(nest, options), input);
const values = (handles) => Promise.all(handles.map(({ result }) => result));

/** Starts parents that make their calls only when `go` is called. */
async function paused(...calls) {
  const handles = calls.map((each) => spawn({ ...each, wait: true }));
  await Promise.all(handles.map((handle) => seen(handle, 'waiting')));
  return { handles, go: () => handles.forEach((handle) => handle.send('go')) };
}

t.test('a limited task may be called at top level and by a parent that fills the pool', async (t) => {
  for (const options of [{ limit: ONE }, { perKey: ONE }, { limit: { rate: { limit: 1, period: 10 } } }]) {
    const limited = call(kind(options));
    const { handles, go } = await paused(call(kind(), limited, limited));
    const queued = times(3, () => spawn(limited));
    go();
    t.strictSame(await values([...handles, ...queued]), [3, 1, 1, 1]);
  }
});

t.test(
  'so may one whose holder waits for that pool through a child, a second limit or shared work',
  async (t) => {
    const [outer, plain, second] = [kind({ isolation: 'inline', limit: ONE }), kind(), kind({ limit: ONE })];
    const sharing = withOptions(nest, kind({ dedupe: () => 'x' }));
    const ways = {
      child: () => [spawn(call(outer, call(plain)))],
      limit: () => [spawn(call(second)), spawn(call(outer, call(second)))],
      shared: () => [
        sup.spawn(sharing, {}),
        spawn(call(outer, call({ name: sharing.name, dedupe: () => 'x' }))),
      ],
    };
    for (const [way, begin] of Object.entries(ways)) {
      const { handles, go } = await paused(call(kind(), call(outer)));
      const others = begin();
      await seen(others.at(-1), 'task.start');
      go();
      t.strictSame((await values([...handles, ...others])).at(0), 2, way);
    }
  },
);

for (const isolation of ['inline', 'thread']) {
  t.test(`a call that its own ancestors would block for ever is refused (${isolation})`, async (t) => {
    for (const option of ['limit', 'perKey']) {
      const self = kind({ isolation, [option]: { concurrency: 2 } });
      t.equal(await spawn(call(self, call(self), call(self))).result, 3);
      const error = await failure(spawn(call(self, call(self, call(self)))).result);
      t.has(error, { code: 'ERR_LIMIT', limit: 'concurrency', task: self.name });
      t.match(error.message, `${self.name} → ${self.name} → ${self.name} it would wait for ever`);
    }
  });
}

t.test(
  'of two calls that each hold what the other needs, one is refused and the other goes on',
  async (t) => {
    const [a, b] = [kind({ isolation: 'inline', limit: ONE }), kind({ perKey: ONE })];
    const { handles, go } = await paused(call(a, call(b)), call(b, call(a)));
    go();
    t.strictSame(codesOf(await sup.collect(handles)).sort(), ['ERR_LIMIT', 'ok']);
  },
);

t.test('a circle through two pieces of shared work is refused too', async (t) => {
  const inline = (options) => kind({ isolation: 'inline', ...options });
  const [limited, outer, inner] = [inline({ limit: ONE }), ...times(2, () => inline({ dedupe: () => 'x' }))];
  const work = call(outer, call(inner, call(limited)));
  const { handles, go } = await paused(call(limited, work));
  const first = spawn(work);
  await until(() => limitOf(sup, limited).queued === 1);
  go();
  t.strictSame(codesOf(await sup.collect([...handles, first])), ['ERR_LIMIT', 'ok']);
});

t.test(
  'parents that call their own task again and again are not refused, and need few workers',
  async (t) => {
    const sup = await start(t, on('thread', { size: 2 }));
    const self = kind({ limit: { concurrency: 3 } });
    const parents = times(2, () => spawn({ options: self, calls: times(30, () => call(self)) }, sup));
    t.strictSame(await values(parents), [31, 31]);
    t.ok(sup.health().pools.find(({ name }) => name === 'thread').workers.length <= 8);
  },
);

t.test('a recursive fan-out under a rate finishes, without a worker for every parent', async (t) => {
  const sup = await start(t, on('thread'));
  let workers = 0;
  sup.on('worker.start', () => workers++);
  const self = kind({ limit: { rate: { limit: 1, period: 2 } } });
  t.equal(await spawn(call(self, ...times(20, () => call(self, call(self)))), sup).result, 41);
  t.ok(workers < 16, { workers });
});

for (const isolation of WORKERS) {
  t.test(`children that are called in a ${isolation} have their keys, wherever they run`, async (t) => {
    const sup = await start(t, on(isolation, { size: 2 }));
    for (const place of ['auto', 'inline', isolation])
      t.strictSame(await sup.run(tenants, { isolation: place }), ['queued', 'ERR_INVALID_INPUT'], place);
  });
}
