import { ignore } from '../../supervisor/base/deferred.js';
import { defineTaskWith } from '../extension.js';
import { defineTask, type Hints } from '../index.js';
import { parseAgent, type Blueprint } from './options.js';
import { BLUEPRINT } from './brand.js';
import { inputSchema } from './run/input.js';
import { runAgent } from './run/loop.js';
import { estimateTokens, faultOf } from './run/messages.js';
import { agentSpan } from './run/spans.js';
import { TOOLSET } from './tools/toolset.js';
import type { Agent, AgentInput, AgentOptions, Outputs, OutputValues } from './types.js';

/** Agents mostly wait for their models, so many share a thread. */
const POOL = { name: 'agents', isolation: 'thread', concurrency: 32 } as const;

/** Makes a task that works towards a goal with a language model and tools. Its `timeout` is `'10m'` by default. */
export function defineAgent<Declared extends Outputs = Record<never, never>>(
  options: AgentOptions<Declared>,
): Agent<OutputValues<Declared>> {
  const [agent, { timeout = '10m', hints = {}, ...rest }] = parseAgent(options);
  // Behind the function below, a mistake in them would not show until the first call.
  defineTask<AgentInput>({ name: agent.name, hints, run: ignore });
  const task = defineTaskWith({ paced: true, pool: POOL, span: agentSpan(agent.name) })({
    ...rest,
    name: agent.name,
    timeout,
    hints: (input) => ({
      ...ownHints(agent, input),
      ...(typeof hints === 'function' ? hints(input) : hints),
    }),
    input: inputSchema(agent),
    run: (input, ctx) => runAgent(agent, input, ctx),
  });
  return Object.freeze({ ...task, [BLUEPRINT]: agent }) as never;
}

/** The classifier asks before the input has been checked. */
function ownHints(agent: Blueprint, input: Partial<AgentInput> | undefined): Hints {
  const { known, sets } = agent.tools();
  const texts = [agent.instructions, input?.query].filter((text) => typeof text === 'string');
  const prompt = estimateTokens([texts, faultOf(input?.messages) ? [] : input?.messages]);
  return {
    tools: sets.reduce((count, set) => count + set[TOOLSET].size, known.size),
    tokens: Math.max(prompt, agent.maxTokens === Infinity ? 0 : agent.maxTokens),
  };
}
