import t from 'tap';
import { ownCopy } from '#dist/supervisor/base/own-copy.js';
import { node } from '../../support/index.js';
import { call, save } from '../workflow/support.js';

t.test('a copy is the same text, half a surrogate pair included', async (t) => {
  for (const text of ['', ' a', '\ud83d and more than a dozen characters']) t.equal(ownCopy(text), text);
});

t.test("a workflow's state and an A2A server's archive take about the memory that they count", async (t) => {
  const file = save(t, { steps: [call('cut', undefined, 'start')] });
  const { stdout, stderr } = await node(['--expose-gc', 'test/fixtures/shared/retained.js', file]);
  t.equal(stderr, '');
  for (const [what, mib] of Object.entries(JSON.parse(stdout))) t.ok(mib < 6, `${what} keep ${mib} MiB`);
});
