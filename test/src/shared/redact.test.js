import t from 'tap';
import { maskSecrets } from '#dist/src/shared/redact.js';

t.test('a secret is masked however it was escaped', async (t) => {
  const secret = 'a/b "c"~';
  for (const form of [secret, 'a/b \\"c\\"~', 'a\\/b \\"c\\"~', 'a%2Fb%20%22c%22~', 'a%2Fb+%22c%22%7E'])
    t.equal(maskSecrets(`<${form}>`, [secret], '***'), '<***>', form);
});

t.test('a secret that contains another is masked whole', async (t) => {
  t.equal(maskSecrets('admin admin-key', ['admin', 'admin-key'], '***'), '*** ***');
});

t.test('missing, empty and ill-formed secrets do no harm', async (t) => {
  t.equal(maskSecrets('a \ud800 b', [undefined, '', '\ud800'], '***'), 'a *** b');
});
