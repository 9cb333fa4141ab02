/** The work of one run so far, of which the host keeps a copy for whichever error ends the run. */
import { annotate } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import type { Message } from './messages.js';
import type { PartialResult, Usage } from '../types.js';

type Work = Pick<PartialResult, 'outputs' | 'turns' | 'messages'>;

/** Errors get logged, and what was said is not for logs. A Map crosses threads, but is `{}` as JSON. */
type Unlogged<T> = Map<'value', T>;
const unlogged = <T>(value: T): Unlogged<T> => new Map([['value', value]]);

/** The fields of the error. They are apart because they change at different rates. */
interface Annotations {
  agentWork?: Unlogged<Work>;
  agentText?: Unlogged<string>;
  agentUsage?: Usage;
}

/** While text streams, the copy is renewed each time it has grown by this share, which keeps the cost linear. */
const TEXT_LAG = 1 / 64;

export class Progress {
  readonly #outputs = new Map<string, unknown>();
  #turns = 0;
  #messages: readonly Message[] = [];
  #text = '';
  /** What `#text` was when this turn began. */
  #textBefore = '';
  #savedLength = 0;

  constructor(private readonly ctx: TaskContext) {}

  get outputs(): ReadonlyMap<string, unknown> {
    return this.#outputs;
  }

  get turns(): number {
    return this.#turns;
  }

  /** Only complete turns. */
  get messages(): readonly Message[] {
    return this.#messages;
  }

  /** The last thing that the model said, or is saying. */
  get text(): string {
    return this.#text;
  }

  get work(): Work {
    return { outputs: Object.fromEntries(this.#outputs), turns: this.#turns, messages: [...this.#messages] };
  }

  /** `messages` are what the model is shown: the conversation so far, perhaps with its old turns summarised. */
  beginTurn(messages: readonly Message[]): void {
    this.#messages = messages;
    this.#textBefore = this.#text;
  }

  /** `text` is all of the present reply so far. */
  hear(text: string, first: boolean): void {
    this.#text = text;
    if (first || text.length >= this.#savedLength * (1 + TEXT_LAG)) this.#note({});
  }

  /** A blank reply does not replace what was said before, as some models put a newline before every tool call. */
  endTurn(isBlank: boolean): void {
    this.#turns++;
    if (isBlank) this.#text = this.#textBefore;
  }

  add(...messages: Message[]): void {
    this.#messages = [...this.#messages, ...messages];
    this.save();
  }

  setOutput(name: string, value: unknown): void {
    this.#outputs.set(name, value);
    this.save();
  }

  save(): void {
    this.#note({ agentWork: unlogged(this.work) });
  }

  #note(fields: Annotations): void {
    this.#savedLength = this.text.length;
    annotate(this.ctx, { ...fields, agentText: unlogged(this.text) });
  }
}

/** The host annotates the run with these. */
export function usageFields(agentUsage: Usage): Annotations {
  return { agentUsage };
}

/**
 * What an agent had done when its run failed, however it failed, a kill included. Undefined for any other
 * error, and for a run that never began.
 */
export function partialResult(error: unknown): PartialResult | undefined {
  const { agentWork, agentText, agentUsage } = Object(error) as Annotations;
  const work = agentWork instanceof Map ? agentWork.get('value') : undefined;
  const usage = agentUsage ?? { inputTokens: 0, outputTokens: 0 };
  return work && { text: agentText?.get('value') ?? '', ...work, usage };
}
