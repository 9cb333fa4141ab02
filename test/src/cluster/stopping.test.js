import { writeFileSync } from 'node:fs';
import { serveQueue } from 'overtree/cluster';
import t from 'tap';
import {
  caller,
  localNode,
  nodeProcess,
  poolOf,
  redis,
  scratch,
  skip,
} from '../../fixtures/cluster/support.js';
import { chatty, echo, ledger, waitFor } from '../../fixtures/cluster/tasks.js';
import { seen, until } from '../../support/index.js';

t.test(
  'an event that is on its way when the task is cancelled does not follow its end',
  { skip },
  async (t) => {
    const { at } = await redis(t);
    const [sup, node] = await Promise.all([caller(t, at), localNode(t, at, { concurrency: 1 })]);
    const heard = [];
    sup.on('*', ({ type, execution }) => execution?.name === 'chatty' && heard.push(type));
    const handle = sup.spawn(chatty);
    await seen(handle, 'tick');
    node.sup.on('task.event', () => handle.cancel());
    t.equal((await handle.outcome).status, 'cancelled');
    // The node has one place, so this comes after all that the first task sent.
    await sup.run(echo, 1);
    t.equal(heard.at(-1), 'task.end');
  },
);

t.test('a supervisor that serves two queues drains both at once', { skip }, async (t) => {
  const { at } = await redis(t);
  const other = { ...at, queue: 'other' };
  const node = await localNode(t, other);
  await serveQueue(node.sup, { ...at, tasks: [waitFor] });
  const [sup, otherSup] = await Promise.all([caller(t, at), caller(t, other)]);
  await until(() => poolOf(otherSup).workers.length === 1);
  const gate = scratch(t);
  const handle = sup.spawn(waitFor, gate.file);
  await seen(handle, 'waiting');

  const stopping = node.sup.stop({ timeout: '5m' });
  await until(() => poolOf(otherSup).workers.length === 0);
  writeFileSync(gate.file, '');
  t.equal((await handle.outcome).status, 'ok');
  await stopping;
});

t.test(
  'a deadline that passes while the caller is blocked keeps the task from starting',
  { skip },
  async (t) => {
    const server = await redis(t);
    const flags = ['--concurrency', '1', '--lease', '60s'];
    const [sup, node] = await Promise.all([caller(t, server.at), nodeProcess(t, server.at, ...flags)]);
    const { file, lines } = scratch(t);
    await sup.run(ledger, { file, key: 'before' });
    node.child.kill('SIGSTOP');
    const handle = sup.spawn(ledger, { file, key: 'late' }, { deadline: '1s' });
    await until(
      async () => handle.status !== 'queued' || (await server.call('zcard', 'overtree:jobs:prioritized')),
    );
    node.child.kill('SIGCONT');
    // The node's claim and the deadline's timer are both waiting when this ends.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
    t.equal((await handle.outcome).status, 'timeout');
    await sup.run(ledger, { file, key: 'after' });
    t.strictSame(lines(), ['before#1', 'after#1']);
  },
);
