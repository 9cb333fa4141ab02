import { appendFileSync } from 'node:fs';
import { createSupervisor } from 'overtree';
import { exercise } from '../exercise.cjs';
import { slow } from './slow.js';
import * as tasks from './tasks.js';

const note = (line) => appendFileSync(process.env.NOTES, `${line}\n`);

note(await exercise(await createSupervisor({ logger: false }), tasks));

const sup = await createSupervisor();
const handles = ['thread', 'process'].map((isolation) => sup.spawn(slow, undefined, { isolation }));
for (const handle of handles) for await (const { name } of handle.events()) if (name === 'working') break;

process.once('SIGINT', async () => {
  const stopped = sup.stop();
  for (const handle of handles) handle.send('drained');
  await stopped;
  for (const { status, value } of await sup.collect(handles)) note(value ?? status);
  process.exit();
});
process.send('ready');
