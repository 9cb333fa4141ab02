// npm run test:released [-- OTHER_NODE]
// Builds the first release from this repository's history, and has it share a queue with this one, each as the caller
// and as the node. With another Node's path, every pair also meets across the two versions.
// Each release's supervisor also runs what the other has defined, as when a library brings a copy of its own.
import { execFileSync, execSync } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { inTurn, provider } from './fixtures/agents/strict/server.js';
import { queued, redis } from './fixtures/cluster/support.js';
import { PLACES, ROOT, startNode, tempDir } from './support/index.js';

const FIRST_RELEASE = '4738aa5';
const CALLER = 'test/fixtures/cluster/mixed-caller.js';
const LIBRARY = 'test/fixtures/library.js';
const FLOW = 'test/fixtures/library.yaml';

t.setTimeout(600_000);
const released = tempDir(t);
const archive = execFileSync('git', ['archive', FIRST_RELEASE], { cwd: ROOT, maxBuffer: 2 ** 28 });
execFileSync('tar', ['-x'], { cwd: released, input: archive });
symlinkSync(join(ROOT, 'node_modules'), join(released, 'node_modules'));
for (const file of [CALLER, LIBRARY, FLOW]) cpSync(join(ROOT, file), join(released, file));
execSync('npm run -s build', { cwd: released, stdio: 'inherit' });

const [here, other] = [process.execPath, process.argv[2]];
const RELEASES = { first: released, present: ROOT };
const PAIRS = [
  ['first', 'present'],
  ['present', 'first'],
  ['present', 'present'],
];
const NODES = other
  ? [
      [here, here],
      [here, other],
      [other, here],
    ]
  : [[here, here]];

for (const [callers, nodes] of PAIRS) {
  for (const [callerNode, nodeNode] of NODES) {
    t.test(
      `a caller of the ${callers} release on ${callerNode}, a node of the ${nodes} on ${nodeNode}`,
      async (t) => {
        const server = await redis(t);
        const { url, queue } = server.at;
        const caller = startNode(t, [CALLER, url], { cwd: RELEASES[callers], execPath: callerNode });
        await queued(server, Number((await caller.printed(/queued (\d+)/))[1]));
        const serve = [
          JSON.parse(readFileSync(join(RELEASES[nodes], 'package.json'))).bin.overtree,
          'worker',
          '--redis',
          url,
          '--queue',
          queue,
          'test/fixtures/cluster/tasks.js',
        ];
        startNode(t, serve, { cwd: RELEASES[nodes], execPath: nodeNode });
        const { code, stderr } = await caller.closed;
        t.equal(code, 0, stderr || 'every value, error and event came back whole');
      },
    );
  }
}

for (const [supervisor, library] of PAIRS.slice(0, 2)) {
  t.test(`a supervisor of the ${supervisor} release runs what the ${library} has defined`, async (t) => {
    const load = (release) => import(pathToFileURL(join(RELEASES[release], LIBRARY)));
    const [{ createSupervisor }, { quadruple, adder, parrot, loadFlow }] = await Promise.all(
      [supervisor, library].map(load),
    );
    const sup = await createSupervisor({ logger: false, children: [{ id: 'adder', actor: adder, args: 1 }] });
    t.teardown(() => sup.stop());
    t.equal(await sup.actor('adder').add(2), 3);
    t.equal(await sup.actor('adder').doubled(), 6);
    await t.rejects(sup.actor('adder').fail(), { name: 'SyntaxError' });
    t.match(await sup.run(await loadFlow(), { numbers: [1, 2] }), {
      results: [{ value: { n: 4 } }, { value: { n: 8 } }],
    });
    for (const isolation of PLACES) {
      t.equal(await sup.run(quadruple, 1, { isolation }), 4);
      const asked = sup.run(parrot, { query: 'Hello?' }, { isolation });
      if (supervisor === 'first') {
        await t.rejects(asked, { code: 'ERR_INVALID_OPTION', message: /"parrot" needs a newer release/ });
        continue;
      }
      const { text, usage } = await asked;
      t.strictSame([text, usage], ['Hello.', { inputTokens: 3, outputTokens: 2 }]);
    }
  });
}

t.test('a conversation that the first release has stored goes on in this one', async (t) => {
  const step = { thinking: 'Let me see.', calls: [['read']] };
  for (const [wire, flavour] of [['anthropic'], ['openai', 'deepseek']]) {
    const { vars, requests } = await provider(t, wire, inTurn(step, 'First.', step, 'Second.'), { flavour });
    const rows = new Map();
    const get = (key) => JSON.parse(rows.get(key) ?? 'null');
    const store = { get, set: (key, messages) => rows.set(key, JSON.stringify(messages)), delete() {} };
    const results = [];
    for (const release of Object.values(RELEASES)) {
      const { createSupervisor, reader, useConversationStore } = await import(
        pathToFileURL(join(release, LIBRARY))
      );
      const sup = await createSupervisor({ logger: false });
      useConversationStore(sup, store);
      results.push(await sup.run(reader, { query: 'Read.', session: 's', vars }));
      await sup.stop();
    }
    t.equal(results[1].text, 'Second.');
    t.same(results[1].messages.slice(0, 4), results[0].messages);
    t.same(
      requests[2].body.messages.slice(0, 3),
      requests[1].body.messages.slice(0, 3),
      'with its reasoning',
    );
  }
});
