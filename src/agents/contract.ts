/** What other subpaths may use of agents, without loading the rest. It is not exported from the package. */
export { AS_A_TOOL, STAND_IN } from './brand.js';
export { languageModel, type LanguageModel } from './models/model.js';
export type { AgentEvents, Lineage } from './events.js';
