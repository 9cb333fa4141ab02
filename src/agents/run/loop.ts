import { invalidOption } from '../../../supervisor/base/options.js';
import { isSerial, recorded } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import { unlessAborted } from '../abort.js';
import { outOfTurns } from '../errors.js';
import { announce } from '../events.js';
import { HostClient } from '../host/client.js';
import type { AgentInput, AgentRequest } from '../input.js';
import { note, type Message } from '../messages/message.js';
import { readMessages } from '../messages/read.js';
import { Chat } from '../models/chat.js';
import { ModelFailure, modelCallFailed } from '../models/errors.js';
import { languageModels, type LanguageModel, type ToolDescription } from '../models/model.js';
import type { Reply } from '../models/reply.js';
import type { Blueprint } from '../options.js';
import { BACKGROUND_TOOLS } from '../tools/background-tools.js';
import { Background } from '../tools/background.js';
import type { AgentRun } from '../tools/calls.js';
import { gatherTools } from '../tools/tools.js';
import type { AgentResult } from '../types.js';
import { totalsOf } from '../usage.js';
import { mend } from './mend.js';
import { describeGoal, emitValueTool, missingFrom, recoverOutputs, reminder } from './outputs.js';
import { Progress } from './progress.js';
import { lastRequest, plainInput, queryOf } from './request.js';
import { takeReported } from './resume.js';
import { Shortener } from './shorten.js';
import { attemptSpan, modelAttributes } from './spans.js';
import { summarise } from './summary.js';
import { fill } from './template.js';
import { answerCalls, withdraw } from './turn.js';

const SERIAL_HINT = 'DO NOT create subtasks - execute all work in main thread';

/** The body of an agent's task. `request` has been checked. */
export async function runAgent(
  agent: Blueprint,
  request: AgentRequest,
  ctx: TaskContext,
): Promise<AgentResult> {
  const input = plainInput(request);
  const progress = new Progress(ctx);
  // First of all, so that a resume that fails at once loses nothing.
  const { messages, reported } = takeReported(readMessages(input.messages ?? []).value!);
  const query = queryOf(request).value!;
  if (query.length > 0) messages.push({ role: 'user', content: query });
  const isResumed = Object.keys(reported).length > 0;
  progress.add(
    messages,
    isResumed ? await unlessAborted(ctx.signal, recoverOutputs(agent.outputs, reported)) : [],
  );

  const [models, system, tools] = await unlessAborted(
    ctx.signal,
    Promise.all([
      modelsFor(agent, input),
      instructionsFor(agent, input, ctx),
      gatherTools(agent.tools(), agent, ctx, input, () => progress.messages),
    ]),
  );
  attemptSpan()?.setAttributes(modelAttributes(models[0]!));

  const host = new HostClient(ctx, agent, input);
  const remembered = await host.begin();
  progress.rewrite([...remembered, ...messages]);
  if (remembered.length > 0) progress.save();

  const background = new Background(ctx, (postscript) => progress.keepPostscript(postscript));
  try {
    const run = { agent, input, ctx, tools, host, progress, background };
    await pursueGoal(run, new Chat(models, agent, host, ctx), system);
    await background.cancelAll();
  } finally {
    progress.save();
  }
  const { work, text } = progress;
  return { text, ...work, ...totalsOf(await host.finish(work.messages)) };
}

/** Returns only if the goal is reached. */
async function pursueGoal(run: AgentRun, chat: Chat, system: string): Promise<void> {
  const { agent, ctx, progress, background } = run;
  const missing = (): string[] => missingFrom(agent.outputs, progress.outputs);
  const tools = offersOf(run);
  const shortener = new Shortener(lastRequest(progress.messages)!, agent.summarizeAt, (old) =>
    recorded(ctx, 'summary', old, () => summarise(old, chat, agent.settings, ctx)),
  );

  while (progress.turns < agent.maxTurns) {
    progress.rewrite(await shortener.withinLimit(progress.messages));
    const reply = await recordedReply(run, shortener, () =>
      nextReply(run, chat, shortener, { system, tools }),
    );
    background.throwIfFatal();
    const isBlank = reply.text.trim() === '';
    const isCut = reply.ending.kind === 'length';
    progress.endTurn(isBlank);
    const said: Message = { role: 'assistant', content: reply.content };

    if (reply.calls.length > 0) {
      if (await answerCalls(run, reply)) return;
    } else if (isCut && missing().length === 0) {
      const why = 'the answer reached the limit on output tokens. Raise "settings.maxOutputTokens".';
      throw modelCallFailed(agent.name, [
        { model: chat.model, failure: new ModelFailure('length', why), tries: 1 },
      ]);
    } else if (isBlank) {
      // Providers refuse a conversation with an empty message in it.
      progress.add([note(reminder(missing()))]);
    } else {
      const unfinished = missing().length > 0 ? reminder(missing()) : await background.reminder();
      if (unfinished === undefined) return progress.add([said]);
      const notes = [unfinished, withdraw(progress, background.takeSurprises())];
      progress.add([said, note(notes.filter(Boolean).join('\n\n'))]);
    }
    background.throwIfFatal();
  }
  throw outOfTurns(agent.name, agent.maxTurns, missing());
}

/**
 * In a run, a reply is recorded for the conversation that it answers, whatever the instructions, tools and model have
 * become since. A conversation that had to be mended takes the place of the old one only if a model has answered it.
 */
async function recordedReply(
  { ctx, progress }: AgentRun,
  shortener: Shortener,
  ask: () => Promise<{ reply: Reply; messages: readonly Message[] }>,
): Promise<Reply> {
  const before = progress.messages;
  let isNew = false;
  const { reply, mended } = await recorded(ctx, 'model reply', before, async () => {
    isNew = true;
    const { reply, messages } = await ask();
    const mended =
      messages === before ? undefined : { messages, request: messages.indexOf(shortener.request) };
    return { reply, mended };
  });
  if (mended)
    progress.rewrite(
      mended.messages.map((each, index) => (index === mended.request ? shortener.request : each)),
    );
  if (!isNew && reply.text !== '') progress.hear(reply.text, true);
  return reply;
}

async function nextReply(
  { agent: { settings }, ctx, progress }: AgentRun,
  chat: Chat,
  shortener: Shortener,
  preamble: { system: string; tools: readonly ToolDescription[] },
): Promise<{ reply: Reply; messages: readonly Message[] }> {
  let { messages } = progress;
  const reply = await chat.ask({
    purpose: 'turn',
    request: () => ({ ...preamble, messages, settings }),
    async mend(failure) {
      const mended = await mend(messages, failure, shortener);
      if (mended) ctx.log.warn(`The model will be asked again, with ${mended.how}: ${failure.message}`);
      messages = mended?.messages ?? progress.messages;
      return mended !== undefined;
    },
    onText(delta, text) {
      progress.hear(text, text === delta);
      announce(ctx, 'agent.text', { delta });
    },
    onDiscard(length) {
      progress.unhear();
      announce(ctx, 'agent.discard', { length });
    },
  });
  return { reply, messages };
}

function offersOf({ tools, agent: { outputs } }: AgentRun): ToolDescription[] {
  const own = [...tools.values()];
  return [
    ...own.map((tool) => tool.offer),
    ...(own.some((tool) => tool.background) ? BACKGROUND_TOOLS : []),
    ...(outputs.size > 0 ? [emitValueTool(outputs)] : []),
  ];
}

async function modelsFor({ model }: Blueprint, input: AgentInput): Promise<readonly LanguageModel[]> {
  return typeof model === 'function' ? languageModels(await model(input), 'model()') : model;
}

async function instructionsFor(agent: Blueprint, input: AgentInput, ctx: TaskContext): Promise<string> {
  const { instructions, outputs, interactive } = agent;
  const own =
    typeof instructions === 'string' ? fill(instructions, input.vars ?? {}) : await instructions(input);
  if (typeof own !== 'string') throw invalidOption('instructions()', 'a string', own);
  return [own, describeGoal(outputs, interactive), isSerial(ctx) && SERIAL_HINT].filter(Boolean).join('\n\n');
}
