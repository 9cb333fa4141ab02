import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import t from 'tap';
import { serveMonitor } from 'overtree/monitor';
import { gate } from '../../fixtures/tasks.js';
import { remotePool } from '../../fixtures/monitor/remote-pool.js';
import {
  CLI,
  cli,
  degrade,
  inline,
  monitored,
  PLAIN_ENV,
  service,
  slowToReturn,
} from '../../fixtures/monitor/support.js';
import { program, seen, start, until } from '../../support/index.js';

// util-linux's `script` gives a command a terminal. That of other systems takes other arguments.
const script = process.platform === 'linux' ? program('script') : { skip: 'needs script, of util-linux' };
const { skip } = script;
const [ENTER, LEAVE, HOME] = ['\x1b[?1049h', '\x1b[?7h\x1b[?25h\x1b[?1049l', '\x1b[H'];

/** Runs `top` on a terminal of 70 by 14, and then prints its exit code and the terminal's modes. */
function topOnTerminal(t, url, env) {
  const top = `sh -c 'echo "pid $$"; exec "$NODE" "$CLI" top "$URL" --interval 50ms --timeout 1m'`;
  const command = `stty cols 70 rows 14; ${top}; echo "exit $?"; stty -a`;
  const child = spawn(script.path, ['-qec', command, '/dev/null'], {
    env: { ...PLAIN_ENV, SHELL: '/bin/sh', NODE: process.execPath, CLI, URL: url, ...env },
  });
  t.teardown(() => void child.kill('SIGKILL'));
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (chunk) => (output += chunk));
  const closed = once(child, 'close').then(() => output);
  /** Waits for a whole frame that matches, and gives its text. */
  const frame = (pattern) =>
    until(() => pattern.exec(stripVTControlCharacters(output.split(HOME).slice(1).at(-2) ?? ''))?.input);
  return {
    frame,
    closed,
    type: (keys) => child.stdin.write(keys),
    pid: () => Number(/pid (\d+)/.exec(output)[1]),
  };
}

function checkRestored(t, output) {
  t.ok(output.includes(ENTER));
  t.ok(output.includes(`${LEAVE}exit 0`), 'the screen and cursor are back, and it exited with 0');
  t.match(output, / icanon .* echo /s, 'so are line editing and echo');
}

t.test('piped, it prints one plain snapshot and exits', async (t) => {
  const { sup, url, close } = await monitored(t, {
    name: 'shop',
    pools: { far: remotePool },
    children: [{ id: 'store', children: [service('db')] }],
  });
  const handle = sup.spawn(gate, undefined, { isolation: 'thread' });
  await seen(handle, 'waiting');
  await sup.spawn(
    inline('\x1b[2J', () => Promise.reject(new Error('declined', { cause: new Error('no\nfunds') }))),
  ).outcome;

  const { code, stdout } = await cli(['top', url, '--timeout', '1m']);
  t.equal(code, 0);
  for (const line of [
    /^shop is ok/,
    /^far +remote +1\/1 +1,234 +0$/m,
    /^thread-1 +busy .* gate \d/m,
    /^node-a +busy +50% +100 +7 +transcode 1\.5s$/m,
    /^gate +- +1 +0 +0 +0 /m,
    /^store +supervisor +running +0\n {2}db +service +running +0$/m,
    /^[\d:]{8} +1 +0 +\\u001b\[2J +error +- +declined ← no funds$/m,
  ])
    t.match(stdout, line);
  t.notOk(stdout.includes('\x1b'));
  handle.cancel();
  await close();
  t.match(await cli(['top', url]), { code: 3, stdout: /^$/, stderr: /Cannot reach/ });
});

t.test('long names that differ at their ends can be told apart', async (t) => {
  const { sup, url } = await monitored(t);
  for (const kind of ['Pdf', 'Csv'])
    await sup.run(inline(`billing.invoices.generateMonthlyStatement${kind}`));
  t.match((await cli(['top', url, '--timeout', '1m'])).stdout, /^billing\S+…\S+Pdf .*\nbilling\S+…\S+Csv /m);
});

t.test('on a terminal it is live, fits, outlasts the server and quits on q', { skip }, async (t) => {
  const { sup, url, port, close } = await monitored(t, { name: 'first' });
  const top = topOnTerminal(t, url);
  await top.frame(/first is ok/);
  for (let i = 0; i < 30; i++) await sup.run(inline(`task-${i}-${'long'.repeat(20)}`));
  const lines = (await top.frame(/30 ok.*… \d+ more/s)).split('\r\n');
  t.equal(lines.length, 14);
  t.equal(Math.max(...lines.map(({ length }) => length)), 70);
  t.match(lines.at(-1), /q quits/);

  await close();
  await top.frame(/Reconnecting.*first is ok/s);
  t.teardown((await serveMonitor(await start(t, { name: 'second' }), { port })).close);
  await top.frame(/^second is ok.* 0\/s/s);
  top.type('q');
  const output = await top.closed;
  checkRestored(t, output);
  t.ok(output.includes('\x1b[32mok'), 'it is in colour');
});

t.test('a tree that is cut to fit keeps its trouble, and counts all the rest', { skip }, async (t) => {
  const children = Array.from({ length: 100 }, (_, i) => slowToReturn(`room${i}`));
  const { sup, url } = await monitored(t, { children });
  await degrade(sup, 'room90', 'flooded');
  const top = topOnTerminal(t, url);
  const frame = await top.frame(/q quits/);
  const rows = frame.match(/^room\d+/gm);
  t.equal(rows[0], 'room90');
  t.match(frame, `… ${100 - rows.length} more`);
  top.type('q');
  await top.closed;
});

for (const [how, end] of Object.entries({
  'Ctrl-C': (top) => top.type('\x03'),
  SIGTERM: (top) => process.kill(top.pid(), 'SIGTERM'),
})) {
  t.test(`${how} restores the terminal`, { skip }, async (t) => {
    const top = topOnTerminal(t, (await monitored(t)).url, { NO_COLOR: '1' });
    await top.frame(/is ok/);
    end(top);
    const output = await top.closed;
    checkRestored(t, output);
    t.notOk(output.includes('\x1b[32m'), 'NO_COLOR is honoured');
  });
}
