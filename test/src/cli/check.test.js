import t from 'tap';
import { node } from '../../support/index.js';
import { fixture, save } from '../workflow/support.js';

const check = (...args) => node(['dist/lib/cjs/cli.cjs', 'check', ...args]);

t.test('a valid file exits 0, needs no model, and says which task names it could not check', async (t) => {
  const file = fixture('every-field.yaml');
  const [alone, withTasks] = await Promise.all([check(file), check(file, '--tasks', fixture('tasks.js'))]);
  t.match(alone, {
    code: 0,
    stdout: /is a valid workflow. Add --tasks MODULE to check that these exist: lint.\n$/,
  });
  t.strictSame(withTasks, { code: 0, stdout: `${file} is a valid workflow.\n`, stderr: '' });
});

t.test('each problem is a line that starts with its position, and the exit code is 1', async (t) => {
  const file = save(t, 'name: flow\nsteps:\n  - { type: task, task: lnit }\n"\\e[2J": 1\n');
  const { code, stdout, stderr } = await check(file, '--tasks', fixture('tasks.js'));
  t.strictSame([code, stdout], [1, '']);
  t.match(stderr.split('\n'), [
    `${file}:3:25: There is no task "lnit". Did you mean "lint"?`,
    `${file}:4:1: Unknown key "\\u001b[2J"`,
  ]);
  t.ok(stderr.startsWith(file));
});

t.test('the task module may be TypeScript, and a bad one is named', async (t) => {
  const file = fixture('audit.yaml');
  const [typed, missing, empty, broken, noFile] = await Promise.all([
    check(file, '--tasks', fixture('typed-tasks.ts')),
    check(file, '--tasks', 'nowhere.js'),
    check(file, '--tasks', save(t, 'export const a = 1;', 'empty.mjs')),
    check(file, '--tasks', save(t, 'throw new Error("no config");', 'broken.mjs')),
    check(),
  ]);
  t.match(typed, { code: 0 });
  t.match(missing, { code: 64, stderr: /nowhere\.js is not a file/ });
  t.match(empty, { code: 1, stderr: /empty\.mjs exports no task/ });
  t.match(broken, { code: 1, stderr: /broken\.mjs would not load: no config/ });
  t.match(noFile, { code: 64, stderr: /Missing FILE/ });
});
