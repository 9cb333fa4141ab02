/** Keeps a conversation within what a model can read. The query of the present run is always kept as it is. */
import { withoutFiles } from '../messages/files.js';
import { note, withResults, type Message } from '../messages/message.js';
import { estimateTokens } from '../messages/tokens.js';
import { clip } from '../tools/results.js';

/** The share of the room that the newest turns may keep, word for word. */
const KEPT_SHARE = 1 / 3;
/** After a summary that was of no use, the next waits until the conversation is so many times as long. */
const RETRY_GROWTH = 1.5;
/** In characters. No result is cut shorter. */
const SHORTEST_RESULT = 400;
/** What comes with the query has to shrink to this share of itself, to be worth sending again. */
const MOST_KEPT = 0.75;

const LEFT_OUT = note('Earlier turns did not fit the context window, and have been left out.');

type Messages = readonly Message[];

export class Shortener {
  /** @param summarise Gives nothing if it has no summary that can be used. */
  constructor(
    readonly request: Message,
    private summarizeAt: number,
    private readonly summarise: (old: Messages) => Promise<Message | undefined>,
  ) {}

  /** `messages`, with all but the newest summarised if they are past `summarizeAt`. */
  async withinLimit(messages: Messages): Promise<Messages> {
    const tokens = this.summarizeAt === Infinity ? 0 : estimateTokens(messages);
    if (tokens <= this.summarizeAt) return messages;
    const cut = startOfNewest(messages, this.summarizeAt * KEPT_SHARE);
    if (!hasReply(messages.slice(0, cut))) return messages;
    const summary = await this.summarise(messages.slice(0, cut));
    if (summary) return this.#replace(messages, cut, summary);
    this.summarizeAt = tokens * RETRY_GROWTH;
    return messages;
  }

  /**
   * For `messages` that a model has found too long: about half as much, or nothing if there is no more to lose. Old turns
   * are summarised first, then the longest results are cut, and at last the newest turn is summarised too. Only if no
   * summary can be had are turns left out.
   */
  async halve(messages: Messages): Promise<Messages | undefined> {
    const tokens = estimateTokens(messages);
    const fixed = estimateTokens(this.request);
    const isShorter = (than: Messages): boolean =>
      estimateTokens(than) - fixed < (tokens - fixed) * MOST_KEPT;
    const withOnly = (summary: Message): Messages => this.#replace(messages, messages.length, summary);
    if (!isShorter(withOnly(LEFT_OUT))) return undefined;

    const room = (tokens + fixed) / 2;
    const cut = startOfNewest(messages, room * KEPT_SHARE);
    const old = messages.slice(0, cut);
    const hasOld = hasReply(old) && isShorter(this.#replace(messages, cut, LEFT_OUT));
    const ofOld = hasOld ? await this.summarise(old) : undefined;
    const trimmed = trimResults(ofOld ? this.#replace(messages, cut, ofOld) : messages, room);
    if (isShorter(trimmed)) return trimmed;

    const isHopeless = hasOld && !ofOld;
    const ofAll = isHopeless
      ? undefined
      : await this.summarise(messages.filter((each) => each !== this.request));
    const newerHalf = this.#replace(messages, startOfNewest(messages, room), LEFT_OUT);
    return [...(ofAll ? [withOnly(ofAll)] : []), newerHalf, withOnly(LEFT_OUT)].find(isShorter);
  }

  #replace(messages: Messages, cut: number, summary: Message): Messages {
    const kept = messages.slice(0, cut).filter((message) => message === this.request);
    return [summary, ...kept, ...messages.slice(cut)];
  }
}

/** Otherwise there may be nothing but an earlier summary and the request. */
function hasReply(messages: Messages): boolean {
  return messages.some(({ role }) => role === 'assistant');
}

/** Never between a tool call and its result, and never after the latest turn has begun. */
function startOfNewest(messages: Messages, room: number): number {
  let start = messages.findLastIndex(({ role }) => role !== 'tool');
  for (let index = messages.length - 1; index >= 0; index--) {
    room -= estimateTokens(messages[index]);
    if (room < 0) break;
    if (messages[index]!.role !== 'tool') start = index;
  }
  return start;
}

/** Cuts every result to one length, about the greatest with which they fit. Their files go if that is not enough. */
function trimResults(messages: Messages, room: number): Messages {
  const results = messages.flatMap((message) => (message.role === 'tool' ? message.content : []));
  let longest = results.reduce((most, { output }) => Math.max(most, output.value.length), 0);
  let trimmed = messages;
  while (estimateTokens(trimmed) > room && (longest = Math.floor(longest * 0.7)) >= SHORTEST_RESULT) {
    trimmed = withResults(messages, ({ output, ...result }) => ({
      ...result,
      output: { ...output, value: clip(output.value, longest) },
    }));
  }
  return estimateTokens(trimmed) > room ? withResults(trimmed, (result) => withoutFiles(result)) : trimmed;
}
