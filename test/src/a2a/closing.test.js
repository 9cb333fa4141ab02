import t from 'tap';
import { serveAgent } from 'overtree/a2a';
import { parrot, puppet } from '../../fixtures/a2a/agents.js';
import { artifactsOf, ask, brief, clientOf, open, read, serve } from '../../fixtures/a2a/sdk-client.js';
import { stateOf, whyOf } from '../../fixtures/a2a/sdk-client.js';
import { failure, next, node, start, until } from '../../support/index.js';

const isClosed = (url) =>
  fetch(url).then(
    () => false,
    () => true,
  );

t.test('a task outlives its stream, and a client can take it up again', async (t) => {
  const { agent, runs } = puppet();
  const { client } = await serve(t, agent, { limits: { streams: 1 } });
  const hangUp = new AbortController();
  const { id } = await open(client, 'go', { signal: hangUp.signal });
  hangUp.abort();
  runs[0].say('So far');

  // With room for one stream, a second shows that the server has seen the first one go.
  let stream;
  const { value } = await until(() => (stream = client.resubscribeTask({ id })).next().catch(() => false));
  t.strictSame([brief(value), artifactsOf(value.payload.value)], ['task WORKING', { answer: 'So far' }]);
  runs[0].say(', so good');
  t.strictSame(await read(stream, 'answer += ", so good"'), ['answer += ", so good"']);
  runs[0].finish('Good');
  t.strictSame(await read(stream), ['answer = "Good" last', 'statusUpdate COMPLETED']);
});

t.test('a client that hangs up on a blocking send cancels the task, whose id it never learnt', async (t) => {
  const { agent, runs } = puppet();
  const { sup, client } = await serve(t, agent);
  const hangUp = new AbortController();
  const sent = failure(client.sendMessage(ask('go'), { signal: hangUp.signal }));
  await until(() => runs[0]);
  const end = next(sup, 'task.end');
  hangUp.abort();
  await sent;
  t.match((await end).outcome, { status: 'cancelled', error: { message: /client hung up/ } });
});

t.test(
  'close() cancels the work in flight, tells its clients, and leaves the supervisor running',
  async (t) => {
    const { agent, runs } = puppet();
    const { sup, server, client } = await serve(t, agent);
    const { stream } = await open(client, 'one');
    const blocking = client.sendMessage(ask('two'));
    await until(() => runs[1]);
    await Promise.all([server.close(), server.close()]);
    t.equal((await read(stream)).at(-1), 'statusUpdate CANCELED');
    t.equal(stateOf(await blocking), 'CANCELED');
    t.strictSame(
      runs.map(({ ctx }) => ctx.signal.aborted),
      [true, true],
    );
    t.ok(await isClosed(server.url));
    t.equal((await sup.run(parrot, { query: 'still here' })).text, 'still here');
  },
);

t.test(
  'close({ timeout }) rejects new messages and lets the old finish, until a close that will not wait',
  async (t) => {
    const { agent, runs } = puppet();
    const { server, client } = await serve(t, agent);
    const [quick, slow] = [await open(client, 'quick'), await open(client, 'slow')];
    const closed = server.close({ timeout: '1h' });
    const late = await client.sendMessage(ask('late'));
    t.strictSame(
      [stateOf(late), whyOf(late)],
      ['REJECTED', 'The server is closing (ERR_STOPPED). Try again later.'],
    );
    runs[0].finish('Done');
    t.equal((await read(quick.stream)).at(-1), 'statusUpdate COMPLETED');
    t.equal(stateOf(await client.getTask({ id: slow.id })), 'WORKING');
    await Promise.all([server.close({ timeout: 1 }), closed]);
    t.equal((await read(slow.stream)).at(-1), 'statusUpdate CANCELED');
  },
);

t.test('sup.stop() drains the work in flight, then closes the server', async (t) => {
  const { agent, runs } = puppet();
  const { sup, server, client } = await serve(t, agent);
  const { stream } = await open(client, 'go');
  const stopped = sup.stop();
  t.match(whyOf(await client.sendMessage(ask('late'))), /ERR_STOPPED/);
  runs[0].finish('Done');
  await stopped;
  t.strictSame((await read(stream)).slice(-2), ['answer = "Done" last', 'statusUpdate COMPLETED']);
  t.ok(await isClosed(server.url));
});

t.test("at the supervisor's stop timeout, clients hear that their tasks were cancelled", async (t) => {
  const { sup, server, client } = await serve(t, puppet().agent);
  const { stream } = await open(client, 'go');
  await sup.stop({ timeout: 1 });
  t.equal((await read(stream)).at(-1), 'statusUpdate CANCELED');
  t.ok(await until(() => isClosed(server.url)));
});

t.test('a server can be a child of the tree', async (t) => {
  const sup = await start(t);
  const child = {
    id: 'a2a',
    start: () => serveAgent(sup, parrot, { port: 0 }),
    stop: (server) => server.close(),
  };
  await sup.startChild(child);
  const { url } = sup.get('a2a');
  t.equal(stateOf(await (await clientOf(url)).sendMessage(ask('hi'))), 'COMPLETED');
  await sup.terminateChild('a2a');
  t.ok(await isClosed(url));
});

t.test('a stopped supervisor serves nothing', async (t) => {
  const sup = await start(t);
  await sup.stop();
  await t.rejects(serveAgent(sup, parrot, { port: 0 }), { code: 'ERR_STOPPED' });
});

t.test('after sup.stop() neither a server nor a client keeps the process alive', async (t) => {
  const script = `
    import { createSupervisor } from 'overtree';
    import { remoteAgent, serveAgent } from 'overtree/a2a';
    import { parrot } from './test/fixtures/a2a/agents.js';
    const sup = await createSupervisor();
    const { url } = await serveAgent(sup, parrot, { port: 0 });
    console.log((await sup.run(remoteAgent({ name: 'far', description: 'Far', url }), { query: 'bye' })).text);
    await sup.stop();`;
  t.hasStrict(await node(['--input-type=module', '-e', script]), { code: 0, stdout: 'bye\n' });
});
