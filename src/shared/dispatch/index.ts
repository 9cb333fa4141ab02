/** All that stands on undici, so that one `import()` loads it. */
export { errors, fetch, Response } from 'undici';
export { ownDispatcher } from './own.js';
export { routeTo } from './route.js';
