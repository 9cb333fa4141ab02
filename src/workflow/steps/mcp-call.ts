import { show } from '../../../supervisor/base/errors.js';
import { isRecord } from '../../../supervisor/base/options.js';
import { callMcpTool } from '../../agents/contract.js';
import { defineTaskWith } from '../../extension.js';
import { Fault } from '../errors.js';
import { DEFAULTS } from '../limits.js';
import { toData, type Fields } from '../values/data.js';
import { callOptions } from './call-options.js';
import type { StepCompiler } from './step.js';

/** A journal knows the step again by this, so it has the names too. */
interface ToolCall {
  readonly server: string;
  readonly tool: string;
  readonly args: Fields;
}

/** The retries are those of a task around the call, so that they also cover a server that would not start. */
export const mcpCall: StepCompiler<'mcp_call'> = (spec, place, { library, templates, target }) => {
  const toolset = library.mcpServer(
    spec.server,
    place.at('server'),
    spec.timeout_seconds ?? DEFAULTS.toolSeconds,
  );
  if (spec.tool.includes('{{'))
    place
      .at('tool')
      .report('"tool" cannot be a template, as data must not choose the tool. Choose with a conditional.');
  if (typeof spec.arguments === 'string' && !spec.arguments.trimStart().startsWith('{{'))
    place.at('arguments').report('"arguments" must be a map, such as { path: "{{ inputs.file }}" }.');
  const args = templates.value(spec.arguments ?? {}, place.at('arguments'));
  const store = target(spec.store, place.at('store'));
  const options = callOptions({ retry: spec.retry });
  const task = defineTaskWith({ paced: true })({
    name: spec.id ?? 'mcp_call',
    run: (call: ToolCall, ctx) => callMcpTool(ctx, toolset()!, call.tool, call.args),
  });

  return async (scope) => {
    const given = await args(scope);
    if (!isRecord(given)) throw new Fault(`"arguments" must be an object; got ${show(given)}.`);
    const call = { server: spec.server, tool: spec.tool, args: toData(given, 'arguments') as Fields };
    const result = await scope.ctx.run(task, call, options);
    if (store) scope.state.update(store, result);
  };
};
