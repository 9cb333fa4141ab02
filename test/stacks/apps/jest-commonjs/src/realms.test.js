// Jest gives a test its own `Object`, `Error` and the rest, and no `import()`.
const { join } = require('node:path');
const { createSupervisor, importTask, SupervisorError } = require('overtree');
const { serveMonitor } = require('overtree/monitor');
const { loadWorkflow } = require('overtree/workflow');

const echo = importTask(join(__dirname, 'echo.js'));

let sup;
beforeAll(async () => void (sup = await createSupervisor({ logger: false })));
afterAll(() => sup.stop());

test.each(['inline', 'thread', 'process'])(
  "values come back from %s as the test's own",
  async (isolation) => {
    const value = {
      rows: [{ at: new Date(0), tags: new Set(['a']), pattern: /b/g }],
      byId: new Map([[1, Buffer.from('c')]]),
      numbers: new Float64Array([1.5]),
      memory: new Uint8Array([1, 2]).buffer,
      error: new RangeError('d'),
    };
    expect(await sup.run(echo, value, { isolation })).toStrictEqual(value);
    await expect(sup.run(echo, 'fail', { isolation })).rejects.toBeInstanceOf(TypeError);
  },
);

test("the runtime's errors are instances of Error", async () => {
  const error = await sup.run(echo, () => 1).catch((thrown) => thrown);
  expect([error instanceof Error, error instanceof SupervisorError]).toEqual([true, true]);
});

test('subpaths load their peers', async () => {
  const workflow = await loadWorkflow(join(__dirname, 'sum.yaml'));
  expect(await sup.run(workflow, { a: 2 })).toMatchObject({ sum: 3 });
  const monitor = await serveMonitor(sup, { port: 0 });
  expect(await (await fetch(new URL('metrics', monitor.url))).text()).toMatch(/^overtree_/m);
  await monitor.close();
}, 60_000);
