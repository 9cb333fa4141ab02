import type { Usage } from '../types.js';

export interface Budget {
  /** Of the agent that set it. */
  readonly name: string;
  readonly spent: number;
  readonly maxTokens: number;
}

/** The tokens spent by one run and all the runs below it. Each model call is charged once, where it was made. */
export class Account {
  #usage: Usage = { inputTokens: 0, outputTokens: 0 };
  /** The estimated input tokens of the model call that is under way. */
  #owed = 0;

  constructor(
    readonly name: string,
    readonly maxTokens: number,
    /** That of the nearest agent above. */
    readonly parent: Account | undefined,
    private readonly onChange: (usage: Usage) => void,
  ) {}

  get usage(): Usage {
    return this.#usage;
  }

  get spent(): number {
    return this.#usage.inputTokens + this.#usage.outputTokens;
  }

  /** This account and those above it, nearest first. */
  get lineage(): Account[] {
    return [this, ...(this.parent?.lineage ?? [])];
  }

  /** A model call is about to be made with so many input tokens, unless a budget is spent. */
  openCall(prompt: number): void {
    if (!this.exhausted) this.#owed = prompt;
  }

  charge({ inputTokens, outputTokens }: Usage): void {
    this.#owed = 0;
    for (const account of this.lineage) {
      const { usage } = account;
      account.#usage = {
        inputTokens: usage.inputTokens + inputTokens,
        outputTokens: usage.outputTokens + outputTokens,
      };
      account.onChange(account.usage);
    }
  }

  /** The run has ended. If that was in the middle of a model call, those above it still pay for the prompt. */
  close(): void {
    if (this.#owed > 0) this.charge({ inputTokens: this.#owed, outputTokens: 0 });
  }

  /** The nearest budget that is spent, this one or one above it. */
  get exhausted(): Budget | undefined {
    const owner = this.lineage.find(({ spent, maxTokens }) => spent >= maxTokens);
    return owner && { name: owner.name, spent: owner.spent, maxTokens: owner.maxTokens };
  }
}
