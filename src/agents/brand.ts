import type { Blueprint } from './options.js';

export const BLUEPRINT = Symbol.for('overtree.agent');

/** Undefined unless `value` is an agent. */
export function blueprintOf(value: unknown): Blueprint | undefined {
  return (value as { [BLUEPRINT]?: Blueprint } | null | undefined)?.[BLUEPRINT];
}

/**
 * Set to `true` on a task that stands for an agent elsewhere. As a tool it is treated as a sub-agent: it gets
 * `{ query, vars, session }`, of which the model chooses only the query, and must give `{ text, outputs }`.
 */
export const STAND_IN = Symbol.for('overtree.agentStandIn');

/** A sub-agent's input as JSON Schema: all that its parent's model may set. */
export const AS_A_TOOL = {
  type: 'object',
  properties: {
    query: { type: 'string', description: 'The whole request, with all the context that it needs.' },
  },
  required: ['query'],
  additionalProperties: false,
};

export function isSubAgent(task: object): boolean {
  return BLUEPRINT in task || STAND_IN in task;
}
