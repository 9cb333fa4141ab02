// Audits a folder with a workflow file: node examples/audit/main.js [FOLDER]
// The command line does the same: overtree run audit.yaml --tasks tasks.js --input folder=FOLDER
import { join } from 'node:path';
import { createSupervisor } from 'overtree';
import { loadWorkflow } from 'overtree/workflow';
import { listFiles, scan } from './tasks.js';

const folder = process.argv[2] ?? join(import.meta.dirname, '../../dist');
const audit = await loadWorkflow(new URL('audit.yaml', import.meta.url), { tasks: [listFiles, scan] });

const sup = await createSupervisor();
sup.on('task.event', ({ name, data }) => {
  if (name === 'workflow.message') console.log(data.message);
  if (name === 'workflow.item' && data.error) console.log(`${data.item}: ${data.error.message}`);
});

try {
  const { summary } = await sup.run(audit, { folder });
  for (const problem of summary.problems) console.log(`  ${problem}`);
  console.log(
    `${summary.clean} of ${summary.files} files are clean; ${summary.unreadable.length} could not be checked.`,
  );
} finally {
  await sup.stop();
}
