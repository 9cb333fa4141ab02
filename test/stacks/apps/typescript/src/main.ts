import { createSupervisor } from 'overtree';
import { exercise } from '../exercise.cjs';
import * as tasks from './tasks';

void createSupervisor({ logger: false }).then(async (sup) => console.log(await exercise(sup, tasks)));
