// One contender in a process of its own. Each run counts to a number, one recorded step at a time. It measures when asked.
const { library, ...settings } = JSON.parse(process.argv[2]);

async function openOvertree({ at, unit }) {
  const [{ defineTask }, { open }] = await Promise.all([import('overtree'), import('./open.js')]);
  const increment = defineTask({ name: 'increment', run: async (count) => count + 1 });
  const next = {
    step: (ctx, count) => ctx.step('increment', async () => count + 1),
    child: (ctx, count) => ctx.run(increment, count),
  }[unit];
  const counter = defineTask({
    name: 'counter',
    async run(steps, ctx) {
      let count = 0;
      while (count < steps) count = await next(ctx, count);
      return count;
    },
  });
  const sup = await open(at, [counter]);
  return { run: async (steps) => (await sup.runs.start(counter, steps)).result, close: () => sup.stop() };
}

async function openDbos({ at, poolSize }) {
  // These could have it connect to its makers' service or to a collector. Without them, only a key given to launch() does.
  for (const name of Object.keys(process.env)) if (name.startsWith('DBOS')) delete process.env[name];
  const { DBOS } = await import('@dbos-inc/dbos-sdk');
  const counter = DBOS.registerWorkflow(
    async (steps) => {
      let count = 0;
      while (count < steps) count = await DBOS.runStep(async () => count + 1, { name: 'increment' });
      return count;
    },
    { name: 'counter' },
  );
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: at.url,
    systemDatabaseSchemaName: at.schema,
    systemDatabasePoolSize: poolSize,
    enableOTLP: false,
    tracingEnabled: false,
    runAdminServer: false,
    logLevel: 'error',
  });
  await DBOS.launch();
  return { run: (steps) => counter(steps), close: () => DBOS.shutdown() };
}

const { run, close } = await { overtree: openOvertree, dbos: openDbos }[library](settings);

/** Starts runs for `ms`, and times them until the last has ended. So a run's own start and end are paid for. */
async function stepsPerSecond({ atOnce, steps, ms }) {
  let done = 0;
  const began = performance.now();
  const caller = async () => {
    do {
      if ((await run(steps)) !== steps) throw new Error(`${library} has miscounted.`);
      done += steps;
    } while (performance.now() - began < ms);
  };
  await Promise.all(Array.from({ length: atOnce }, caller));
  return (done / (performance.now() - began)) * 1000;
}

process.on('disconnect', () => process.exit());
process.on('message', async (message) => {
  if (message !== 'close') return void process.send(await stepsPerSecond(message));
  await close();
  process.exit();
});
process.send('ready');
