import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { importTask } from 'overtree';
import t from 'tap';
import ts from 'typescript';
import { WebSocket } from 'undici';
import { replaces } from '../../../fixtures/stuck.js';
import {
  failure,
  node,
  on,
  seen,
  start,
  startNode,
  tempDir,
  until,
  WORKERS,
} from '../../../support/index.js';
import { heard, lineOf } from '../../../support/stacks.js';

const HOST = 'test/fixtures/hosts/asked.js';
const ANSWERED = { activity: 'computing', taskStack: lineOf('spins'), value: 'done', profile: 'made' };

const SOURCE = `interface Limits {
  readonly from: number;
}

enum Direction {
  Up = 1,
}

export default function count({ from }: Limits) {
  for (let n = from; ; n += Direction.Up); // spins
}
`;

for (const isolation of WORKERS) {
  t.test(`a ${isolation} worker is asked from a host that is itself a thread`, async (t) => {
    const { code, stdout, stderr } = await node([HOST, isolation, 'in-thread']);
    t.strictSame([code, stderr], [0, '']);
    t.match(JSON.parse(stdout), ANSWERED);
  });

  t.test(
    `where the inspector is forbidden, a ${isolation} worker's timeout says so, and all else works`,
    async (t) => {
      const permission = process.allowedNodeEnvironmentFlags.has('--permission')
        ? '--permission'
        : '--experimental-permission';
      const rights = ['fs-read=*', 'fs-write=*', 'worker', 'child-process', 'net']
        .map((right) => `--allow-${right}`)
        .filter((flag) => process.allowedNodeEnvironmentFlags.has(flag));
      const { code, stdout, stderr } = await node([permission, ...rights, HOST, isolation]);
      t.equal(code, 0, { stderr });
      t.match(JSON.parse(stdout), {
        activity: 'native',
        message: /could not be asked where it was: Node's inspector cannot be used/,
        value: 'done',
        profile: /could not be profiled: Node's inspector cannot be used/,
      });
    },
  );

  t.test(`a ${isolation} worker's stack has the lines of TypeScript`, async (t) => {
    const sup = await start(t, { pools: { mapped: { isolation, execArgv: ['--enable-source-maps'] } } });
    const dir = tempDir(t);
    const [source, built] = ['count.mts', 'count.mjs'].map((name) => join(dir, name));
    const compilerOptions = { module: ts.ModuleKind.ESNext, sourceMap: true };
    writeFileSync(source, SOURCE);
    const { outputText, sourceMapText } = ts.transpileModule(SOURCE, { fileName: source, compilerOptions });
    writeFileSync(built, outputText);
    writeFileSync(`${built}.map`, sourceMapText);

    for (const [how, task] of Object.entries({
      'through tsx': importTask(source, { isolation }),
      'compiled, with source maps on': importTask(built, { pool: 'mapped' }),
    })) {
      const error = await heard(() => failure(sup.run(task, { from: 0 }, { timeout: 50, grace: 50 })));
      t.match(error.taskStack.split('\n'), [join(dir, lineOf('spins', source))], how);
    }
  });
}

t.test('a debugger that is attached to the host and its threads is no obstacle', async (t) => {
  const { closed, printed, output } = startNode(t, [HOST, 'thread', 'debugged']);
  const [url] = await until(() => /ws:\S+/.exec(output.stderr));
  const socket = new WebSocket(url);
  let id = 0;
  const post = (method, params) => socket.send(JSON.stringify({ id: ++id, method, params }));
  socket.onopen = () => {
    post('Debugger.enable');
    post('NodeWorker.enable', { waitForDebuggerOnStart: false });
    post('Runtime.runIfWaitingForDebugger');
  };
  socket.onmessage = ({ data }) => {
    const { method, params } = JSON.parse(data);
    if (method !== 'NodeWorker.attachedToWorker') return;
    const message = JSON.stringify({ id: 1, method: 'Debugger.enable' });
    post('NodeWorker.sendMessageToWorker', { sessionId: params.sessionId, message });
  };
  const [line] = await printed(/^.*\n/);
  socket.close();
  t.match(JSON.parse(line), ANSWERED);
  t.match(await closed, { code: 0 });
});

t.test(
  'looks do no harm to a task that is inside a regular expression, with source maps on or off',
  async (t) => {
    for (const flags of [[], ['--enable-source-maps']])
      t.match(await node([...flags, 'test/fixtures/hosts/interrupted.js', 'regex']), {
        code: 0,
        stdout: 'done\n',
      });
  },
);

t.test('nor do they change the result of one', async (t) => {
  const sup = await start(t, on('thread', { execArgv: ['--enable-source-maps'] }));
  const flag = new Int32Array(new SharedArrayBuffer(4));
  const handle = sup.spawn(replaces, flag);
  await seen(handle, 'spinning');
  for (let looks = 0; looks < 100; looks++) await sup.inspect('thread-1');
  Atomics.store(flag, 0, 1);
  t.equal(await handle.result, 0);
});

t.test(
  'looks at threads leave no memory behind, and a profile that a stop cuts short prints nothing',
  async (t) => {
    t.strictSame(await node(['--expose-gc', 'test/fixtures/hosts/interrupted.js', 'leftovers']), {
      code: 0,
      stdout: 'done\n',
      stderr: '',
    });
  },
);

for (const how of ['kill', 'exit']) {
  t.test(
    `a spinning thread ends at a${how === 'exit' ? 'n' : ''} ${how} that comes in the middle of a look`,
    async (t) => {
      const result = await node(['test/fixtures/hosts/interrupted.js', how], {
        timeout: 30_000,
        killSignal: 'SIGKILL',
      });
      t.match(result, { code: 0, stdout: 'done\n' });
    },
  );
}
