// The script inside the executable. The rest of the application is on disk.
const { createRequire } = process.getBuiltinModule('node:module');

const load = createRequire(`${process.cwd()}/`);
const [execPath] = process.argv.slice(2);
load('overtree')
  .createSupervisor({ logger: false, pools: { process: { execPath } } })
  .then((sup) => load('./exercise.cjs').exercise(sup, load('./src/tasks.js')))
  .then(console.log, (error) => console.log(error.message));
