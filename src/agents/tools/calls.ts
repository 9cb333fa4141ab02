/** Carries out one tool call. Whatever goes wrong with it is its result. */
import { toError } from '../../../supervisor/base/errors.js';
import { suggest } from '../../../supervisor/base/options.js';
import { isSerial, recorded } from '../../extension.js';
import type { Handle, TaskContext } from '../../index.js';
import { unlessAborted } from '../abort.js';
import { isSubAgent } from '../brand.js';
import { pastLimit } from '../errors.js';
import { announce, type Lineage } from '../events.js';
import type { HostClient } from '../host/client.js';
import type { AgentInput } from '../input.js';
import type { Content } from '../messages/content.js';
import type { RequestedCall } from '../models/reply.js';
import type { Blueprint } from '../options.js';
import { afterTool } from '../run/hooks.js';
import { partialResult, type Progress } from '../run/progress.js';
import { inSpan } from '../run/spans.js';
import type { AgentResult, ToolCall } from '../types.js';
import { byModelOf } from '../usage.js';
import { seekApproval } from './approval.js';
import { inputFor } from './arguments.js';
import { isBackgroundTool } from './background-tools.js';
import type { Background } from './background.js';
import { clip, contentOf, describeWork, failureOf } from './results.js';
import type { KnownTool } from './tools.js';

/** One attempt at an agent's task. */
export interface AgentRun {
  readonly agent: Blueprint;
  readonly input: AgentInput;
  readonly ctx: TaskContext;
  readonly tools: ReadonlyMap<string, KnownTool>;
  readonly host: HostClient;
  readonly progress: Progress;
  readonly background: Background;
}

const UNDER_WAY: Content = {
  ok: false,
  text: 'Error: The run was stopped while this call was under way. It may have taken effect: check before you repeat it.',
};
const WITHHELD = 'but the run was stopped before its result could be shown.';

/**
 * Rejects only with what must end the run.
 *
 * @param tell Gets what the model should be told if the run were stopped now, and last of all the call's result.
 */
export async function useTool(
  run: AgentRun,
  requested: RequestedCall,
  tell: (soFar: Content) => void,
): Promise<void> {
  const { ctx } = run;
  const { toolCallId, toolName: tool, input } = requested;
  announce(ctx, 'agent.tool', { phase: 'start', toolCallId, tool, input });
  const make = (): Promise<Content> => answer(run, requested, tell);
  // A task in the background goes on after this call, so there it is the task that is recorded.
  const known = run.tools.get(tool);
  const isWhole = known ? !known.background : !isBackgroundTool(tool);
  const content = await (isWhole ? recorded(ctx, `tool ${tool}`, [toolCallId, input], make) : make());
  const result = clip(content.text);
  tell({ ...content, text: result });
  announce(ctx, 'agent.tool', { phase: 'end', toolCallId, tool, ok: content.ok, result });
}

async function answer(
  run: AgentRun,
  requested: RequestedCall,
  tell: (soFar: Content) => void,
): Promise<Content> {
  const { agent, ctx, tools, background } = run;
  const { toolCallId, toolName, input: args, fault } = requested;
  const call = { toolCallId, tool: toolName, input: args };
  const tool = tools.get(toolName);
  const attributes = { 'gen_ai.tool.name': toolName, 'gen_ai.tool.call.id': toolCallId };
  let content: Content;
  try {
    if (fault) throw new Error(fault);
    if (!tool && isBackgroundTool(toolName) && [...tools.values()].some((each) => each.background))
      return await background.answer(toolName, args, ctx.signal);
    if (!tool) throw new Error(`There is no tool "${toolName}". ${suggest(toolName, [...tools.keys()])}`);
    content = await inSpan('execute_tool', toolName, attributes, async () => {
      // The arguments are also in the conversation, which a tool in this thread must not be able to change.
      const input = inputFor(tool, structuredClone(args), run.input);
      const approve = (): Promise<void> =>
        unlessAborted(ctx.signal, seekApproval(agent, tool, { ...call, input }, ctx));
      await (tool.background && tool.requiresApproval
        ? recorded(ctx, `approval of ${toolName}`, [toolCallId, args], approve)
        : approve());
      if (tool.background) background.checkRoom();
      tell(UNDER_WAY);
      const metadata = { agentRun: ctx.execution.id, toolCallId } satisfies Lineage;
      const handle = ctx.spawn(tool.task, input, { metadata });
      return tool.background ? startInBackground(run, tool, call, handle) : collect(run, tool, handle);
    });
    // The hook sees its result instead, when that comes.
    if (tool.background) return content;
  } catch (thrown) {
    content = asResult(thrown, ctx);
  }
  if (agent.hooks.afterTool)
    tell({ ok: content.ok, text: `This call ${content.ok ? 'succeeded' : 'failed'}, ${WITHHELD}` });
  return afterTool(agent.hooks, call, content, ctx);
}

async function startInBackground(
  run: AgentRun,
  tool: KnownTool,
  call: ToolCall,
  handle: Handle,
): Promise<Content> {
  const { agent, ctx, background, progress } = run;
  const ended = collect(run, tool, handle)
    .catch((thrown: unknown) => asResult(thrown, ctx))
    .then((content) =>
      agent.hooks.afterTool
        ? recorded(ctx, `tool ${call.tool}`, [call, content], () =>
            afterTool(agent.hooks, call, content, ctx),
          )
        : content,
    );
  return background.add(
    { ...call, position: progress.messages.length, turn: progress.turns },
    handle,
    ended,
    isSerial(ctx),
  );
}

/** Rejects if the task has failed. */
async function collect({ host }: AgentRun, tool: KnownTool, handle: Handle): Promise<Content> {
  const { value, error, isolation } = await handle.outcome;
  const work = error ? partialResult(error) : isSubAgent(tool.task) ? (value as AgentResult) : undefined;
  // On another machine, a sub-agent could not reach this host's ledger.
  if (work?.usage && isolation === 'remote') await host.charge(byModelOf(work));
  if (error) throw error;
  return work ? { ok: true, text: describeWork(work) } : (tool.contentOf ?? contentOf)(value);
}

function asResult(thrown: unknown, ctx: TaskContext): Content {
  ctx.throwIfCancelled();
  const error = toError(thrown);
  const fatal = pastLimit(error);
  // Told of this, a model that always delegates would try again at every level, for turns to the power of depth.
  if (fatal) throw fatal;
  return failureOf(error);
}
