import { createSupervisor } from 'overtree';
import { exercise } from '../exercise.cjs';
import { ledger } from './ledger';
import * as tasks from './tasks';

void createSupervisor({ logger: false }).then(async (sup) => {
  await sup.run(tasks.order, 'tea');
  console.log(`${ledger.join()}: ${await exercise(sup, tasks)}`);
});
