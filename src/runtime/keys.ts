export { RUNTIME } from '../../workers/context/uplink.js';

/** Marks a value in `pools` that makes its own executor. */
export const POOL_FACTORY = Symbol.for('overtree.pool');
