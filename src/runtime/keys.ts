export { RUNTIME } from '../../workers/context/uplink.js';

/** Marks a value in `pools` that makes its own executor. */
export const POOL_FACTORY = Symbol.for('overtree.pool');

/** Under this, `storage` has a set of functions that give the health of subpaths' own limits. */
export const MORE_LIMITS = Symbol.for('overtree.limits');

/** Under this, the value of `journal` has the function that opens it for a supervisor. */
export const JOURNAL = Symbol.for('overtree.journal');
