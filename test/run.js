// Runs the tests that are not slow. With arguments, it runs any whose path contains one, so `test/` runs them all.
import { runFiles } from './support/run-files.js';
import { isSlow, isTest } from './support/suites.js';

await runFiles((file) => isTest(file) && (process.argv.length > 2 || !isSlow(file)));
