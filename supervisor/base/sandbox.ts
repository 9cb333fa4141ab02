/**
 * Whether this code runs in a context apart from Node's own, as it does under Jest. Such a context has its own globals
 * and `process`, and a `require` that compiles, mocks, and is withdrawn when the test file ends.
 */
export const IN_SANDBOX = !(URL instanceof Function);
