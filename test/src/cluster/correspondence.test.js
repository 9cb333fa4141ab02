import fc from 'fast-check';
import t from 'tap';
import { Correspondence } from '#dist/src/cluster/letters/correspondence.js';

/** One end of a link, with the letters that it has written and that have not been delivered. */
function end(name) {
  const state = { due: false, sent: [], heard: [], road: [] };
  state.link = new Correspondence(
    { link: 'link', from: name, lease: 1000 },
    'peer',
    () => (state.due = true),
  );
  return state;
}

function write(from) {
  if (from.due) from.road.push(...from.link.write());
  from.due = false;
}

function deliver(letter, to) {
  if (letter) to.heard.push(...to.link.read(JSON.parse(letter)));
}

function settle(a, b) {
  while (a.due || b.due || a.road.length > 0 || b.road.length > 0) {
    for (const [from, to] of [
      [a, b],
      [b, a],
    ]) {
      write(from);
      deliver(from.road.shift(), to);
    }
  }
}

const STEPS = {
  send: (from) => from.link.send(from.sent.push(from.sent.length) - 1),
  write,
  ping: (from) => from.link.ping(),
  deliver: (from, to) => deliver(from.road.shift(), to),
  lose: (from) => from.road.shift(),
  repeat: (from, to) => deliver(from.road[0], to),
  overtake: (from, to) => deliver(from.road.pop(), to),
};

t.test('whatever happens to the letters, each message comes once and in order', async (t) => {
  const step = fc.tuple(fc.boolean(), fc.constantFrom('send', 'write', ...Object.keys(STEPS)));
  const property = fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
    const [node, caller] = [end('node'), end('caller')];
    for (const [fromNode, name] of steps) STEPS[name](...(fromNode ? [node, caller] : [caller, node]));
    // Only a node pings by the clock, and that must be enough for both directions.
    for (let beat = 0; beat < 3; beat++) {
      node.link.ping();
      settle(node, caller);
    }
    return (
      `${caller.heard}` === `${node.sent}` &&
      `${node.heard}` === `${caller.sent}` &&
      node.link.settled &&
      caller.link.settled
    );
  });
  const { failed, counterexample } = fc.check(property, { seed: 7, numRuns: 2000 });
  t.strictSame({ failed, counterexample }, { failed: false, counterexample: null });
});

t.test('a link is full at 32 MiB that have not been acknowledged, and empties with no ping', async (t) => {
  const [node, caller] = [end('node'), end('caller')];
  for (let count = 0; count < 31; count++) node.link.send('x'.repeat(2 ** 20));
  t.notOk(node.link.full);
  node.link.send('x'.repeat(2 ** 20));
  t.ok(node.link.full);
  settle(node, caller);
  t.notOk(node.link.full);
});

t.test('a last letter carries what was left, and closes both ends', async (t) => {
  const [node, caller] = [end('node'), end('caller')];
  node.link.send('bye');
  node.link.close();
  node.link.send('too late');
  settle(node, caller);
  t.strictSame(caller.heard, ['bye']);
  t.ok(caller.link.closed);
});

t.test('messages that have piled up go in several letters, and only the last one closes', async (t) => {
  const [node, caller] = [end('node'), end('caller')];
  const sent = [...'abcdef'].map((character) => character.repeat(3 * 2 ** 20));
  for (const message of sent) node.link.send(message);
  node.link.close();
  write(node);
  t.strictSame(
    node.road.map((letter) => JSON.parse(letter).messages.length),
    [2, 2, 2],
  );
  settle(node, caller);
  t.ok(caller.heard.join() === sent.join());
  t.ok(caller.link.closed);
});

t.test('a letter has at most 500 messages, and each of a series asks for an answer', async (t) => {
  const node = end('node');
  for (let count = 0; count < 1200; count++) node.link.send(count);
  write(node);
  t.strictSame(
    node.road.map((text) => JSON.parse(text)).map(({ messages, ping }) => [messages.length, ping]),
    [500, 500, 200].map((count) => [count, true]),
  );
});
