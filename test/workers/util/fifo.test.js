import { Fifo } from '#dist/workers/util/fifo.js';
import t from 'tap';

t.test('items leave in their order, also as it gives back its room', async (t) => {
  const [fifo, array] = [new Fifo(), []];
  const [got, expected] = [[], []];
  for (const change of [1000, -300, 10, -600, 700, -810, 1]) {
    for (let n = 0; n < change; n++) (fifo.push(n), array.push(n));
    for (let n = 0; n < -change; n++) (got.push(fifo.shift()), expected.push(array.shift()));
    got.push(fifo.size, fifo.peek());
    expected.push(array.length, array[0]);
  }
  t.equal(got.join(), expected.join());
});
