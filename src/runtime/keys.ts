/** Where a supervisor, and a call on its thread, keep their runtime. */
export const RUNTIME = Symbol.for('overtree.runtime');

/** Marks a value in `pools` that makes its own executor. */
export const POOL_FACTORY = Symbol.for('overtree.pool');
