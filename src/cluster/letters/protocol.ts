/**
 * What a node and a caller say to each other. The queue only offers a job to a node. The node then claims it, and
 * runs it only if the caller says so. A caller says so once, whatever Redis has lost, repeated or redelivered.
 *
 *     node:    claim ─┐        ┌─ started, (event | log | fields)*, ended, abandoned?, gone
 *     caller:         └─ start ┘          abort?
 *
 * Each message's second item is the claim's number, which the node never uses twice.
 */
import type { Status } from '../../index.js';
import type { Encoded } from '../../shared/stored/values.js';

export type ToCaller =
  | [type: 'claim', claim: number, jobId: string]
  /** The node has not run it and never will, even if it has been told to. */
  | [type: 'withdrawn', claim: number]
  | [type: 'started', claim: number]
  | [type: 'event' | 'log' | 'fields', claim: number, value: Encoded]
  | [type: 'dropped', claim: number, count: number]
  /** `final` marks a failure that no retry could mend. */
  | [type: 'ended', claim: number, status: Status, value: Encoded, final: boolean]
  | [type: 'abandoned', claim: number]
  /** None of its code, or its descendants', is running. */
  | [type: 'gone', claim: number];

export type ToNode =
  /** `watched`: whether anyone would hear of each descendant's start and success. */
  | [type: 'start', claim: number, watched: boolean]
  | [type: 'skip', claim: number]
  | [type: 'abort', claim: number, reason: Encoded];

export const LONGEST_LEASE_MS = 3_600_000;

/** Silence is counted in beats. A node pings its callers at each, and they answer. */
export const BEATS = {
  /** The node stops keeping places for the caller's jobs. */
  unresponsive: 3,
  /** The node cancels the caller's jobs. */
  lease: 10,
  /** The caller takes the node for dead. By now a node that is only cut off has cancelled its jobs. */
  lost: 13,
} as const;
