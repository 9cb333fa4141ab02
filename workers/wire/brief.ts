/** A brief on the wire. Most tasks never look at theirs, so it leaves out what can be worked out, and is read late. */
import type { Brief } from '../attempt/job.js';
import {
  NO_METADATA,
  topLevelExecution,
  type Execution,
  type Metadata,
  type RunBrief,
} from '../task/execution.js';
import type { SpanRef } from '../util/spans.js';
import { LENIENTLY, NOTHING, pack, unpack, type Packed } from '../values/values.js';

type Descendant = [
  id: string,
  parentId: string | undefined,
  depth: number,
  chain: readonly string[],
  metadata?: Metadata,
  idempotencyKey?: string,
  runBrief?: RunBrief,
];
/** At the top level there is only the metadata, which is never an array. */
type BriefContents = Descendant | Metadata;

export function packBrief(brief: Brief, topLevel: boolean): Packed {
  const metadata = brief.metadata === NO_METADATA ? undefined : brief.metadata;
  const { idempotencyKey } = brief;
  if (topLevel && idempotencyKey === undefined) return pack(metadata, LENIENTLY);
  const { id, parentId, depth, chain } = brief.execution;
  const contents: Descendant = [id, parentId, depth, chain, metadata];
  if (idempotencyKey !== undefined) [contents[5], contents[6]] = [idempotencyKey, brief.runBrief];
  return pack(contents, LENIENTLY);
}

export class ReceivedBrief {
  #contents: BriefContents | undefined;

  constructor(
    readonly attempt: number,
    readonly span: SpanRef | null,
    private readonly packed: Packed,
    private readonly inRun = false,
  ) {}

  get idempotencyKey(): string | undefined {
    return this.inRun ? (this.#open() as Descendant)[5] : undefined;
  }

  get runBrief(): RunBrief | undefined {
    return this.inRun ? (this.#open() as Descendant)[6] : undefined;
  }

  get metadata(): Metadata {
    const contents = this.#open();
    return Array.isArray(contents) ? (contents[4] ?? NO_METADATA) : contents;
  }

  /** `topLevelId` is its id if it has no parent. */
  executionOf(name: string, topLevelId: string): Execution {
    const contents = this.#open();
    if (!Array.isArray(contents)) return topLevelExecution(topLevelId, name);
    const [id, parentId, depth, chain] = contents;
    return { id, name, parentId, chain, depth };
  }

  #open(): BriefContents {
    return (this.#contents ??= (unpack(this.packed) as BriefContents | undefined) ?? NO_METADATA);
  }
}

/** That of a first attempt at the top level, with no metadata and no span. */
export const PLAIN_BRIEF = new ReceivedBrief(1, null, NOTHING);
