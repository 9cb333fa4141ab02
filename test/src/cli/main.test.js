import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cli } from '../../fixtures/monitor/support.js';
import { ROOT } from '../../support/index.js';

t.test('--version prints that of the package', async (t) => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  t.strictSame(await cli(['--version']), { code: 0, stdout: `${version}\n`, stderr: '' });
});

t.test('--help lists the commands, and after a command gives its own', async (t) => {
  t.match(await cli(['--help']), { code: 0, stdout: /^Usage: overtree COMMAND.*\n {2}top .*\n {2}health /s });
  t.match(await cli(['top', '-h']), { code: 0, stdout: /^Usage: overtree top URL/ });
  t.match(await cli(['health', '--help']), { code: 0, stdout: /^Usage: overtree health URL.*2 if down/s });
});

t.test('a mistake exits with 64 and says what to do', async (t) => {
  const mistakes = [
    [[], /Missing COMMAND/],
    [['helth'], /Did you mean "health"/],
    [['--redis=redis://:secret@host', 'worker'], /Unknown command "--redis=redis:…@host"/],
    [['worker', 'tasks.js', ':secret@host'], /Unexpected argument ":…@host"/],
    [['constructor'], /Unknown command/],
    [['\x1b[2J'], /Unknown command "\\u001b\[2J"/],
    [['health'], /Missing URL\. See "overtree health --help"/],
    [['health', 'a', 'b'], /Unexpected argument "b"/],
    [['health', 'a', '--jsn'], /Did you mean "--json"/],
    [['health', 'a', '--token'], /argument missing/],
  ];
  for (const [args, stderr] of mistakes) {
    const result = await cli(args);
    t.match(result, { code: 64, stdout: /^$/, stderr }, JSON.stringify(args));
  }
});
