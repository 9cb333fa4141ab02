/** A brief on the wire. Most tasks never look at theirs, so it leaves out what can be worked out, and is read late. */
import type { Brief } from '../attempt/job.js';
import { NO_METADATA, topLevelExecution, type Execution, type Metadata } from '../task/execution.js';
import type { SpanRef } from '../util/spans.js';
import { LENIENTLY, NOTHING, pack, unpack, type Packed } from '../values/values.js';

type Lineage = [id: string, parentId: string | undefined, depth: number, chain: readonly string[]];
type Contents = [metadata?: Metadata, lineage?: Lineage];

export function packBrief(brief: Brief, topLevel: boolean): Packed {
  const metadata = brief.metadata === NO_METADATA ? undefined : brief.metadata;
  if (topLevel) return metadata ? pack([metadata] satisfies Contents, LENIENTLY) : NOTHING;
  const { id, parentId, depth, chain } = brief.execution;
  return pack([metadata, [id, parentId, depth, chain]] satisfies Contents, LENIENTLY);
}

export class ReceivedBrief {
  #packed: Packed;
  #contents: Contents | undefined;

  constructor(
    readonly attempt: number,
    readonly span: SpanRef | null,
    packed: Packed,
  ) {
    this.#packed = packed;
  }

  get metadata(): Metadata {
    return this.#open()[0] ?? NO_METADATA;
  }

  /** `topLevelId` is its id if it has no lineage. */
  executionOf(name: string, topLevelId: string): Execution {
    const lineage = this.#open()[1];
    if (!lineage) return topLevelExecution(topLevelId, name);
    const [id, parentId, depth, chain] = lineage;
    return { id, name, parentId, chain, depth };
  }

  #open(): Contents {
    if (this.#contents) return this.#contents;
    this.#contents = (unpack(this.#packed) as Contents | undefined) ?? [];
    this.#packed = NOTHING;
    return this.#contents;
  }
}

/** That of a first attempt at the top level, with no metadata and no span. */
export const PLAIN_BRIEF = new ReceivedBrief(1, null, NOTHING);
