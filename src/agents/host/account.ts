import { outOfTokens } from '../failures.js';
import type { Usage } from '../types.js';

/** The tokens spent by one run and all the runs below it. Each model call is charged once, where it was made. */
export class Account {
  usage: Usage = { inputTokens: 0, outputTokens: 0 };

  constructor(
    readonly name: string,
    readonly maxTokens: number,
    /** That of the nearest agent above. */
    readonly parent: Account | undefined,
    private readonly onChange: (usage: Usage) => void,
  ) {}

  get spent(): number {
    return this.usage.inputTokens + this.usage.outputTokens;
  }

  /** This account and those above it, nearest first. */
  get lineage(): Account[] {
    return [this, ...(this.parent?.lineage ?? [])];
  }

  charge({ inputTokens, outputTokens }: Usage): void {
    for (const account of this.lineage) {
      const { usage } = account;
      account.usage = {
        inputTokens: usage.inputTokens + inputTokens,
        outputTokens: usage.outputTokens + outputTokens,
      };
      account.onChange(account.usage);
    }
  }

  /** Throws if this budget, or one above it, is spent. */
  check(): void {
    const owner = this.lineage.find(({ spent, maxTokens }) => spent >= maxTokens);
    if (owner) throw outOfTokens(this.name, owner);
  }
}
