/** The files that drive a browser or Redis, start a program for nearly every case, wait out a rate limit, or fuzz. */
const SLOW = [
  'test/docs.test.js',
  'test/example',
  'test/src/agents/mcp',
  'test/src/agents/strict/limits',
  'test/src/cli/',
  'test/src/cluster/',
  'test/src/journal/crash',
  'test/src/monitor/dashboard',
  'test/src/shared/proxies.test.js',
  'test/workers/values/fuzz.test.js',
];

/** The applications under stacks/ have tests of their own, for other runners. */
export const isTest = (file) => file.endsWith('.test.js') && !file.includes('stacks');
export const isSlow = (file) => SLOW.some((start) => file.startsWith(start));
