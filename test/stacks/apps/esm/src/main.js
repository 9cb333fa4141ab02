import { createSupervisor } from 'overtree';
import { exercise } from '../exercise.cjs';
import * as tasks from './tasks.js';

// Pools with an environment of their own.
const pool = process.argv.includes('--own-env') ? { env: { PATH: process.env.PATH } } : {};
const sup = await createSupervisor({ logger: false, pools: { thread: pool, process: pool } });
console.log(await exercise(sup, tasks));
