import { createSupervisor, importTask } from 'overtree';
import { task as commonJs } from './commonjs-task';
import { task as javaScript } from './javascript-task';
import { task as typeScript } from './typescript-task';

const tasks = { commonJs, javaScript, typeScript, plain: importTask(require.resolve('./double')) };

for (const [name, task] of Object.entries(tasks)) {
  for (const isolation of ['thread', 'process']) {
    test(`${name} on a ${isolation}`, async () => {
      const sup = await createSupervisor();
      expect(await sup.run(task, 21, { isolation }).finally(() => sup.stop())).toBe(42);
    }, 60_000);
  }
}
