import { runFiles } from './support/run-files.js';

// The applications under stacks/ have tests of their own, for other runners.
await runFiles((file) => file.endsWith('.test.js') && !file.includes('stacks'));
