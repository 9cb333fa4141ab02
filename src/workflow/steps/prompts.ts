import { messageOf, toError } from '../../../supervisor/base/errors.js';
import type * as Agents from '../../agents/index.js';
import { recorded } from '../../extension.js';
import { standardSchema } from '../../shared/standard-schema.js';
import { toData, type Fields } from '../values/data.js';
import type { Templates } from '../expressions/template.js';
import type { AgentSpec } from '../file/format.js';
import type { FileLocation } from '../file/location.js';
import { mismatch } from '../values/inputs.js';
import { importAgents } from '../peers.js';
import type { McpServers } from './mcp-servers.js';
import type { Ask, Library } from './step.js';

/** Where the model comes from. `howToGive` ends the message if it is missing; without either, a file is only checked. */
export interface ModelSource {
  readonly model?: Agents.LanguageModel;
  readonly howToGive?: string;
}

/** The agents of one file. `overtree/agents` is loaded only if there are any. */
export class Prompts {
  readonly #agents: { place: FileLocation; define: () => unknown }[] = [];
  #defineAgent!: typeof Agents.defineAgent;

  constructor(
    private readonly source: ModelSource,
    private readonly findTask: Library['task'],
    private readonly servers: McpServers,
  ) {}

  compile(name: string, spec: AgentSpec, place: FileLocation, templates: Templates): Ask {
    const instructions = templates.text(spec.instructions ?? '', place.at('instructions'));
    const vars = templates.value(spec.vars ?? {}, place.at('vars'));
    const names = spec.tools ?? [];
    const isServer = (tool: string | undefined): tool is string =>
      tool !== undefined && this.servers.has(tool);
    const servers = names.filter(isServer).map((server) => this.servers.use(server));
    const tasks = names.flatMap(
      (tool, index) => (tool && !isServer(tool) && this.findTask(tool, place.at('tools').at(index))) || [],
    );
    const options = {
      name,
      model: () => this.source.model!,
      outputs: outputsOf(spec),
      maxTurns: spec.max_turns,
      maxTokens: spec.max_tokens,
    };
    // As a function, the text is not searched for {{names}} a second time.
    const define = (text = ''): Agents.Agent =>
      this.#defineAgent({
        ...options,
        tools: [...tasks, ...servers.flatMap((toolset) => toolset() ?? [])],
        instructions: () => text,
      });
    this.#agents.push({ place, define });

    return async (scope, query, callOptions) => {
      const input = { query, vars: toData(await vars(scope), 'vars') as Fields };
      const system = await instructions(scope);
      const ask = async () => {
        const { text, outputs } = await scope.ctx.run(define(system), input, callOptions);
        return { text, outputs };
      };
      // A journal knows an agent's call by its input, and two prompts may differ only in their instructions.
      return system === '' ? ask() : recorded(scope.ctx, name, [system, input], ask);
    };
  }

  /** Reports whatever would keep an agent from running. Call it once all have been compiled, and the servers checked. */
  async check(): Promise<void> {
    const { model, howToGive } = this.source;
    const [first] = this.#agents;
    if (!first) return;
    if (!model && howToGive) first.place.key.report(`This prompt needs a language model. ${howToGive}`);
    this.#defineAgent = (await importAgents()).defineAgent;
    for (const { place, define } of this.#agents) {
      try {
        define();
      } catch (error) {
        place.at('tools').report(messageOf(toError(error)));
      }
    }
  }
}

function outputsOf({ outputs = {} }: AgentSpec): Agents.Outputs {
  const entries = Object.entries(outputs).map(([name, output = name]) => {
    if (typeof output === 'string') return [name, output] as const;
    const check = (value: unknown) => {
      const message = mismatch(output.type, value);
      return message ? { issues: [{ message }] } : { value };
    };
    return [name, standardSchema(output, check)] as const;
  });
  return Object.fromEntries<Agents.Outputs[string]>(entries);
}
