const { createSupervisor } = require('overtree');
const { compiled } = require('../tasks/compiled');

const EXPECTED = {
  'babel-jest': { field: undefined, swc: false },
  '@swc/jest': { field: undefined, swc: true },
  'ts-jest': { field: 42, swc: false },
};

test('a worker compiles a task as the test does', async () => {
  const sup = await createSupervisor();
  const results = [];
  for (const isolation of ['inline', 'thread', 'process'])
    results.push(await sup.run(compiled, 42, { isolation }));
  await sup.stop();
  expect(results).toEqual(Array(3).fill(EXPECTED[process.env.TRANSFORMER]));
}, 60_000);
