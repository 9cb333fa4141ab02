/** What the command line uses of workflows beyond `loadWorkflow`. It is not exported from the package. */
export { compileFile, taskFinder } from './compile.js';
export type { ValueType } from './file/format.js';
export { defineWorkflow } from './load.js';
export { importYaml } from './peers.js';
export { FAILED_ITEMS } from './steps/failed-items.js';
export { withArticle, type Data, type Fields } from './values/data.js';
export type { Inputs } from './values/inputs.js';
export { parseInput, readInputsFile } from './values/written-inputs.js';
