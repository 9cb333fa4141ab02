// Runs the tests that run.js leaves out. Arguments narrow the run.
import { runFiles } from './support/run-files.js';
import { isSlow, isTest } from './support/suites.js';

await runFiles((file) => isTest(file) && isSlow(file));
