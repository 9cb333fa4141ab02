// Version 1 of the stored job and of the letters, spoken by hand. The fixture must never be edited: jobs
// like these may be waiting in someone's Redis.
import { readFileSync } from 'node:fs';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import t from 'tap';
import { decode } from '#dist/src/shared/stored/values.js';
import { caller, localNode, poolOf, queued, redis, skip } from '../../fixtures/cluster/support.js';
import { echo } from '../../fixtures/cluster/tasks.js';
import { memoryLogger, until } from '../../support/index.js';

const V1 = JSON.parse(readFileSync(new URL('../../fixtures/cluster/envelopes-v1.json', import.meta.url)));

function openQueue(t, { url, queue: name }) {
  const client = new Redis(url);
  const queue = new Queue(name, { connection: client, prefix: 'overtree' });
  t.teardown(() => queue.close().then(() => client.disconnect()));
  return { client, queue };
}

/** A caller of version 1, which allows every claim. It returns how a job ended. */
function callerV1(t, at) {
  const { client, queue } = openQueue(t, at);
  const links = new Map();
  return async ({ name, data }) => {
    await queue.add(name, data);
    for (let ended; ;) {
      const [, text] = await client.blpop('overtree:jobs:mailbox:caller-v1', 0);
      const { link, from, lease, first, messages } = JSON.parse(text);
      const sent = links.get(link) ?? 0;
      const answers = messages
        .filter(([type]) => type === 'claim')
        .map(([, claim]) => ['start', claim, false]);
      const letter = {
        link,
        from: 'caller-v1',
        lease,
        first: sent,
        received: first + messages.length,
        messages: answers,
      };
      links.set(link, sent + answers.length);
      await client.rpush(`overtree:jobs:mailbox:${from}`, JSON.stringify(letter));
      ended ??= messages.find(([type]) => type === 'ended');
      if (messages.some(([type]) => type === 'gone'))
        return { status: ended[2], value: decode(ended[3]), final: ended[4] };
    }
  };
}

t.test('a node', { skip }, async (t) => {
  const server = await redis(t);
  const logger = memoryLogger();
  const { server: node } = await localNode(t, server.at, { supervisor: { logger } });
  const send = callerV1(t, server.at);
  const altered = (changes, name = 'echo') => send({ name, data: { ...V1.json.data, ...changes } });

  await t.test('runs the jobs of version 1', async (t) => {
    t.strictSame(await send(V1.json), { status: 'ok', value: { text: 'é', list: [1, null] }, final: false });
    const { value } = await send(V1.binary);
    t.strictSame(value.get(1n), Buffer.from('bytes'));
    t.type(value.get('error'), RangeError);
    t.equal(value.get('error').code, 'E_KEPT');
    t.strictSame((await send(V1.child)).value, {
      execution: {
        id: 'aaaaaa-3.1',
        name: 'whoAmI',
        parentId: 'aaaaaa-3',
        chain: ['parent', 'whoAmI'],
        depth: 1,
      },
      attempt: 2,
      metadata: { tenant: 'acme' },
    });
    t.match(await send(V1.timed), { status: 'timeout', value: { timeout: 50 } });
  });

  await t.test('tells the caller of a version that it does not know', async (t) => {
    const value = { code: 'ERR_ENVELOPE', version: 2, message: /Upgrade overtree on the nodes/ };
    t.match(await send({ name: 'echo', data: { v: 2, caller: 'caller-v1' } }), {
      status: 'rejected',
      final: true,
      value,
    });
  });

  await t.test('tells the caller of an envelope that is damaged', async (t) => {
    for (const changes of [{ input: '{' }, { input: { v8: 'AAAA' } }, { execution: null }, { metadata: 5 }])
      t.match(
        await altered(changes),
        { status: 'rejected', value: { code: 'ERR_ENVELOPE' } },
        JSON.stringify(changes),
      );
  });

  await t.test('finds a task by name among its own, and nowhere else', async (t) => {
    const module = new URL('../../fixtures/tasks.js', import.meta.url).href;
    for (const name of ['add', module, 'constructor'])
      t.match(
        await altered({ module }, name),
        { status: 'rejected', value: { code: 'ERR_UNKNOWN_TASK' } },
        name,
      );
  });

  await t.test('drops what is not a job or a letter, says so, and goes on', async (t) => {
    await openQueue(t, server.at).queue.add('echo', 'not an envelope');
    await server.call('rpush', `overtree:jobs:mailbox:${node.id}`, 'not a letter');
    for (const pattern of [/did not make was dropped/, /could not be read, and was dropped/])
      await until(() => logger.lines.some(({ level, message }) => level === 'warn' && pattern.test(message)));
    t.equal((await send(V1.json)).status, 'ok');
  });
});

t.test('a caller writes version 1, with no path in it', { skip }, async (t) => {
  const server = await redis(t);
  const sup = await caller(t, server.at);
  const handle = sup.spawn(echo, { text: 'é', list: [1, null] });
  await queued(server, 1);
  const [{ name, data }] = await openQueue(t, server.at).queue.getPrioritized();
  handle.cancel();
  const { execution } = V1.json.data;
  t.strictSame(
    { name, data },
    {
      ...V1.json,
      data: { ...V1.json.data, caller: data.caller, execution: { ...execution, id: handle.id } },
    },
  );
});

t.test('a caller passes over what is not a letter or the record of a node', { skip }, async (t) => {
  const server = await redis(t);
  const logger = memoryLogger();
  const sup = await caller(t, server.at, { logger });
  const handle = sup.spawn(echo, 1);
  await queued(server, 1);
  const [{ data }] = await openQueue(t, server.at).queue.getPrioritized();
  const header = { link: 'link', from: 'stranger', lease: 1000, first: 0, received: 0 };
  const damaged = [
    { ...header, lease: 'long', messages: [] },
    { ...header, messages: [null] },
  ];
  const junk = ['{', 'null', '1', '{}', ...damaged.map((letter) => JSON.stringify(letter))];
  await server.call('rpush', `overtree:jobs:mailbox:${data.caller}`, ...junk);
  for (const [id, text] of junk.entries()) {
    await server.call('set', `overtree:jobs:node:${id}`, text);
    await server.call('sadd', 'overtree:jobs:nodes', id);
  }

  const { server: node } = await localNode(t, server.at);
  t.equal(await handle.result, 1);
  t.equal(logger.lines.filter(({ message }) => /could not be read/.test(message)).length, junk.length);
  await until(() => poolOf(sup).workers.length > 0);
  t.strictSame(
    poolOf(sup).workers.map(({ id }) => id),
    [node.id],
  );
  t.equal(
    await server.call('exists', 'overtree:jobs:mailbox:undefined', 'overtree:jobs:mailbox:stranger'),
    0,
  );
});
