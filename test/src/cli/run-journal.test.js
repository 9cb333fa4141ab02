import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { loadWorkflow } from 'overtree/workflow';
import { flagsOf, host, onBoth, scratch, sqliteAt } from '../../fixtures/journal/support.js';
import { effect } from '../../fixtures/journal/tasks.js';
import { cli } from '../../fixtures/monitor/support.js';
import { program, ROOT, startNode, until } from '../../support/index.js';
import { call, fanOut, fixture, save, set } from '../workflow/support.js';

const CLI = 'dist/lib/cjs/cli.cjs';
const TASKS = ['--tasks', join(ROOT, 'test/fixtures/journal/tasks.js')];

/** The command for a fan-out over `items`, one at a time, each of which is what the task `effect` is given. */
function effects(t, at, items, ...steps) {
  const { file, lines } = scratch(t);
  const each = {
    inputs: { item: { type: 'object' } },
    steps: [call('effect', `{{ { ...inputs.item, file: ${JSON.stringify(file)} } }}`, 'did')],
  };
  const after = steps.map((step) => call('effect', { ...step, file }));
  const flow = save(t, fanOut(each, { max_parallel: 1 }, { steps: after }));
  const args = ['run', flow, ...TASKS, '--input', `items=${JSON.stringify(items)}`, '--json', ...flagsOf(at)];
  return { flow, args, lines, open: (gate) => writeFileSync(`${file}.${gate}`, '') };
}

const didOf = ({ stdout }) => JSON.parse(stdout).results.map(({ value, status }) => value?.did ?? status);

onBoth(t, (t, fresh) => {
  t.test('after a kill the same command goes on, and then prints the stored result', async (t) => {
    const items = [{ say: 'a' }, { say: 'b', unless: 'never' }, { say: 'c', until: 'go' }, { say: 'd' }];
    const { args, lines, open } = effects(t, fresh(t), items);
    args.push('--run-id', 'r');
    const first = startNode(t, [CLI, ...args]);
    await until(() => lines().includes('c'));
    first.child.kill('SIGKILL');
    await first.closed;
    open('go');

    const [resumed, again] = [await cli(args), await cli(args)];
    t.strictSame(lines(), ['a', 'b', 'c', 'c', 'd']);
    t.strictSame(didOf(resumed), ['a', 'error', 'c', 'd']);
    t.match(resumed, { code: 2, stderr: /each\[1\] .*b failed\n.*1 item failed/ });
    t.match(again, { code: 2, stderr: /had already ended.*\n.*1 item failed/ });
    t.equal(again.stdout, resumed.stdout);
  });

  t.test('other runs of the workflow are left alone, as is one whose inputs differ', async (t) => {
    const at = fresh(t);
    const { flow, args, lines, open } = effects(t, at, [{ say: 'other', until: 'go' }]);
    const other = startNode(t, [CLI, ...args, '--run-id', 'other']);
    await until(() => lines().includes('other'));
    other.child.kill('SIGTERM');
    t.match(await other.closed, { code: 143, stderr: /Run "other" is kept/ });
    open('go');

    const mine = ['run', flow, ...TASKS, '--input', 'items=[{"say": "mine"}]', ...flagsOf(at), '--run-id'];
    t.match(await cli([...mine, 'mine']), { code: 0 });
    t.match(await cli([...mine, 'other']), { code: 1, stderr: /other inputs.*another --run-id/ });
    t.strictSame(lines(), ['other', 'mine']);

    const sup = await host(t, at, [await loadWorkflow(flow, { tasks: [effect] })]);
    t.match(await (await sup.runs.get('other')).result, { results: [{ status: 'ok' }] });
  });
});

t.test('Ctrl-C lets tasks tidy up, keeps the run, and gives the id that it made', async (t) => {
  const at = sqliteAt(t);
  const args = [fixture('act.yaml'), '--tasks', fixture('tasks.js'), '--input', 'acts=[wait]'];
  const { child, output, closed } = startNode(t, [CLI, 'run', ...args, ...flagsOf(at)]);
  await until(() => output.stderr.includes('waiting'));
  child.kill('SIGINT');
  const { code, stdout, stderr } = await closed;
  const [, runId] = /The id of this run is (\S+)\.\n/.exec(stderr);
  t.strictSame([code, stdout], [130, '']);
  t.match(stderr, `run this command again with --run-id ${runId}.`);
  t.match(stderr, 'tidied up');
  t.match(JSON.parse((await cli(['runs', '--json', ...flagsOf(at)])).stdout), [{ runId, status: 'queued' }]);
});

t.test('a run that has failed says how to retry it, and then goes on from its successes', async (t) => {
  const at = sqliteAt(t);
  const items = [{ say: 'a' }, { say: 'b', unless: 'mended' }];
  const { args, lines, open } = effects(t, at, items, { say: 'end', unless: 'mended' });
  args.push('--run-id', 'my run');
  for (const failed of [await cli(args), await cli(args)]) {
    t.match(failed, { code: 1, stderr: /flow\.yaml:\d+:\d+: end failed\n/ });
    t.match(failed.stderr, `overtree runs retry 'my run' --journal ${at.path}`);
    t.strictSame(didOf(failed), ['a', 'error']);
  }
  open('mended');
  await cli(['runs', 'retry', 'my run', ...flagsOf(at)]);
  t.match(await cli(args), { code: 0, stderr: /^$/ });
  t.strictSame(lines(), ['a', 'b', 'end', 'b', 'end']);
});

t.test('a long wait is explained, and a cancel from another command ends it', async (t) => {
  const at = sqliteAt(t);
  const flow = save(t, { steps: [{ type: 'wait', seconds: 3600 }] });
  const args = ['run', flow, '--run-id', 'r', ...flagsOf(at)];
  const { output, closed } = startNode(t, [CLI, ...args]);
  await until(() => /Waiting until \d{4}-/.test(output.stderr));
  t.match(await cli(args), { code: 1, stderr: /in use by another supervisor/ });
  await cli(['runs', 'cancel', 'r', ...flagsOf(at)]);
  t.match(await closed, { code: 1, stderr: /cancelled from the command line/ });
});

t.test('the journal may come from the environment, and a mistake in it shows no password', async (t) => {
  const { path } = sqliteAt(t);
  const flow = save(t, { steps: [set('done', true)] });
  t.match(await cli(['run', flow], { OVERTREE_JOURNAL: path }), { code: 0, stdout: 'done: true\n' });
  t.ok(existsSync(path));
  const mistakes = [
    [['--run-id', 'r'], /--run-id needs --journal/],
    [['--journal', path, '--run-id', ''], /--run-id must be 1 to 256/],
    [['--journal', path, '--schema', 'x'], /--schema goes with/],
    [['--journal', 'postgre://me:hunter2@db/x'], /^(?!.*hunter2).*begins with postgres:/],
  ];
  for (const [args, stderr] of mistakes) t.match(await cli(['run', flow, ...args]), { code: 64, stderr });
});

const script = program('script');

t.test(
  'on a terminal, the progress of a resumed run counts the items that had ended',
  { skip: script.skip || process.platform !== 'linux' },
  async (t) => {
    const { args, lines, open } = effects(t, sqliteAt(t), [{ say: 'a' }, { say: 'b', until: 'go' }]);
    args.push('--run-id', 'r');
    const first = startNode(t, [CLI, ...args]);
    await until(() => lines().includes('b'));
    first.child.kill('SIGKILL');
    await first.closed;

    const command = `exec ${[process.execPath, CLI, ...args].map((word) => `'${word}'`).join(' ')}`;
    const terminal = spawn(script.path, ['--quiet', '--return', '--command', command, '/dev/null'], {
      cwd: ROOT,
      env: { ...process.env, TERM: 'xterm', SHELL: '/bin/sh' },
    });
    t.teardown(() => void terminal.kill('SIGKILL'));
    let screen = '';
    terminal.stdout.on('data', (chunk) => (screen += chunk));
    await until(() => screen.includes('1/2, 1 running, 0 failed'));
    open('go');
    t.strictSame(await once(terminal, 'close'), [0, null]);
  },
);
