import type { Notes } from '../../extension.js';
import { addUsage, NO_TOKENS, totalsOf, type ByModel } from '../usage.js';

export interface BudgetTerms {
  /** Of the agent or workflow that sets it. */
  readonly name: string;
  readonly maxTokens: number;
  /** What its user calls the limit. */
  readonly option: string;
}

export interface Budget extends BudgetTerms {
  /** The id of the execution that sets it. */
  readonly ownerId: string;
}

/** A budget that has no room for a model call. */
export interface Shortfall extends Budget {
  readonly spent: number;
  /** The call's estimated input tokens. */
  readonly prompt: number;
}

/** A model call that is under way, or wants to be. */
export interface PendingCall {
  readonly model: string;
  /** Its estimated input tokens. */
  readonly prompt: number;
}

/**
 * The tokens spent by one run and all the runs below it. Each model call is charged once, where it was made.
 *
 * A call's prompt is reserved in every budget above it until the call is charged. A budget whose calls have come one at
 * a time lets the next go while anything is left. Once they have overlapped, a prompt has to fit beside those reserved.
 */
export class Account {
  /** This account and those above it, nearest first. */
  readonly lineage: readonly Account[];
  #byModel: ByModel = {};
  #spent = 0;
  #reserved = 0;
  #isShared = false;
  /** The run makes one call at a time. */
  #open: PendingCall | undefined;
  /** The calls of the whole tree that wait for others to be charged, in the order in which they came. */
  readonly #waiting: Map<Account, () => void>;

  /**
   * @param parent That of the nearest agent or workflow above.
   * @param notes Given in a run. They have each charge, so that what is replayed is neither paid again nor forgotten.
   */
  constructor(
    readonly terms: Budget,
    parent: Account | undefined,
    private readonly onChange: (byModel: ByModel) => void,
    private readonly notes?: Notes,
  ) {
    // Those above it have counted these already.
    for (const cost of notes?.all() ?? []) this.#add(cost as ByModel);
    this.lineage = [this, ...(parent?.lineage ?? [])];
    this.#waiting = parent ? parent.#waiting : new Map<Account, () => void>();
  }

  get byModel(): ByModel {
    return this.#byModel;
  }

  /** Resolves once `call` may be made, or else with the outermost budget that will never have room for it. */
  openCall(call: PendingCall): Promise<Shortfall | undefined> {
    const { prompt } = call;
    for (const account of this.lineage) account.#isShared ||= account.#reserved > 0;
    return new Promise((resolve) => {
      const decide = (): void => {
        const short = this.lineage.findLast((account) => !account.#fits(prompt, 0));
        // A call that is under way may turn out to cost less than its estimate, or nothing.
        if (!short && this.lineage.some((account) => !account.#fits(prompt, account.#reserved))) return;
        this.#waiting.delete(this);
        if (short) return resolve({ ...short.terms, spent: short.#spent, prompt });
        this.#open = call;
        for (const account of this.lineage) account.#reserved += prompt;
        resolve(undefined);
      };
      this.#waiting.set(this, decide);
      decide();
    });
  }

  /** Ends the call that is under way, at this cost. */
  closeCall(cost: ByModel): void {
    for (const account of this.lineage) account.#reserved -= this.#open?.prompt ?? 0;
    this.#open = undefined;
    this.charge(cost);
  }

  charge(cost: ByModel): void {
    if (Object.keys(cost).length > 0) this.notes?.add(cost);
    for (const account of this.lineage) {
      account.#add(cost);
      account.onChange(account.#byModel);
    }
    for (const decide of this.#waiting.values()) decide();
  }

  /** The run has ended. If that was in the middle of a model call that `wasSent`, those above it still pay for the prompt. */
  close(wasSent: boolean): void {
    const call = this.#open;
    this.#waiting.delete(this);
    if (call) this.closeCall(wasSent ? { [call.model]: { ...NO_TOKENS, inputTokens: call.prompt } } : {});
  }

  #add(cost: ByModel): void {
    const { inputTokens, outputTokens } = totalsOf(cost).usage;
    this.#byModel = addUsage(this.#byModel, cost);
    this.#spent += inputTokens + outputTokens;
  }

  #fits(prompt: number, reserved: number): boolean {
    return this.#spent + (this.#isShared ? reserved + prompt : 1) <= this.terms.maxTokens;
  }
}
