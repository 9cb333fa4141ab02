/** Carries out the tool calls of one turn. Whatever goes wrong with a call is that call's result. */
import { toError } from '../../../supervisor/base/errors.js';
import { isRecord, suggest } from '../../../supervisor/base/options.js';
import { isSerial } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import { unlessAborted } from '../abort.js';
import type { Blueprint } from '../options.js';
import { isSubAgent } from '../brand.js';
import { announce, type Lineage } from '../events.js';
import { pastLimit } from '../errors.js';
import type { HostClient } from '../host/client.js';
import type { ToolResultPart } from '../run/messages.js';
import type { RequestedCall } from '../models/reply.js';
import { checkOutput, EMIT_VALUE } from '../run/outputs.js';
import { partialResult, type Progress } from '../run/progress.js';
import { describeIssues } from '../schema.js';
import { inSpan } from '../run/spans.js';
import { clip, describeFailure, describeValue, describeWork } from './results.js';
import type { KnownTool } from './tools.js';
import type { AgentInput, AgentResult } from '../types.js';

/** One attempt at an agent's task. */
export interface AgentRun {
  readonly agent: Blueprint;
  readonly input: AgentInput;
  readonly ctx: TaskContext;
  readonly tools: ReadonlyMap<string, KnownTool>;
  readonly host: HostClient;
  readonly progress: Progress;
}

const MOST_CALLS = 128;

/** The results, in the order of the calls. */
export async function answerCalls(
  run: AgentRun,
  requested: readonly RequestedCall[],
): Promise<ToolResultPart[]> {
  const fault = `Only the first ${MOST_CALLS} tool calls of a turn are made.`;
  const calls = requested.map((call, index) => (index < MOST_CALLS ? call : { ...call, fault }));
  if (!isSerial(run.ctx)) return Promise.all(calls.map((call) => answer(run, call)));
  const results: ToolResultPart[] = [];
  for (const call of calls) results.push(await answer(run, call));
  return results;
}

async function answer(run: AgentRun, call: RequestedCall): Promise<ToolResultPart> {
  const { ctx } = run;
  const { toolCallId, toolName: tool, input } = call;
  const isOutput = tool === EMIT_VALUE && run.agent.outputs.size > 0;
  if (!isOutput) announce(ctx, 'agent.tool', { phase: 'start', toolCallId, tool, input });
  let output: ToolResultPart['output'];
  try {
    if (call.fault) throw new Error(call.fault);
    output = { type: 'text', value: clip(await (isOutput ? recordOutput(run, input) : useTool(run, call))) };
  } catch (thrown) {
    ctx.throwIfCancelled();
    const error = toError(thrown);
    const fatal = pastLimit(error);
    // Told of this, a model that always delegates would try again at every level, for turns to the power of depth.
    if (fatal) throw fatal;
    output = { type: 'error-text', value: clip(describeFailure(error)) };
  }
  if (!isOutput)
    announce(ctx, 'agent.tool', {
      phase: 'end',
      toolCallId,
      tool,
      ok: output.type === 'text',
      result: output.value,
    });
  return { type: 'tool-result', toolCallId, toolName: tool, output };
}

async function recordOutput({ agent, ctx, progress }: AgentRun, args: unknown): Promise<string> {
  const { name, value } = await unlessAborted(ctx.signal, checkOutput(agent.outputs, args));
  progress.setOutput(name, value);
  announce(ctx, 'agent.output', { name, value });
  return `Recorded "${name}".`;
}

function useTool(run: AgentRun, { toolCallId, toolName, input: args }: RequestedCall): Promise<string> {
  const tool = run.tools.get(toolName);
  if (!tool) throw new Error(`There is no tool "${toolName}". ${suggest(toolName, [...run.tools.keys()])}`);
  const attributes = { 'gen_ai.tool.name': toolName, 'gen_ai.tool.call.id': toolCallId };
  return inSpan('execute_tool', toolName, attributes, async () => {
    const { ctx, host } = run;
    const input = inputFor(tool, args, run.input);
    if (tool.requiresApproval) await unlessAborted(ctx.signal, seekApproval(run, tool, toolCallId, input));
    const metadata = { agentRun: ctx.execution.id, toolCallId } satisfies Lineage;
    const { value, error, isolation } = await ctx.spawn(tool.task, input, { metadata }).outcome;
    const work = error ? partialResult(error) : isSubAgent(tool.task) ? (value as AgentResult) : undefined;
    // On another machine, a sub-agent could not reach this host's ledger.
    if (work?.usage && isolation === 'remote') await host.charge(work.usage);
    if (error) throw error;
    return work ? describeWork(work) : describeValue(value);
  });
}

/** The model's arguments are also in the conversation, which a tool in this thread must not be able to change. */
function inputFor(tool: KnownTool, args: unknown, { vars, session }: AgentInput): unknown {
  const fields = isRecord(args) ? args : {};
  // A model chooses the query and nothing else: above all, not whose session is read.
  if (isSubAgent(tool.task)) return { query: fields.query, vars, session };
  return structuredClone(tool.wrapped ? fields.input : args);
}

async function seekApproval(
  { agent, ctx }: AgentRun,
  tool: KnownTool,
  toolCallId: string,
  raw: unknown,
): Promise<void> {
  const { name } = tool.offer;
  const checked = await tool.task.input!['~standard'].validate(raw);
  if (checked.issues)
    throw new Error(`Tool "${name}" has an invalid input: ${describeIssues('input', checked.issues)}`);
  const verdict = await agent.approve!({ toolCallId, tool: name, input: checked.value }, ctx);
  if (verdict !== true) throw new Error(`This call of "${name}" was not approved, and was not made.`);
}
