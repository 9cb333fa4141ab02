import { boolean, number, parseOptions } from '../../supervisor/base/options.js';
import type { Isolation, Place } from './execution.js';
import type { Definition } from './definition.js';
import { placementOf, type Hints, type Policy } from './policy.js';

/** Where a call runs, and why. */
export interface Verdict {
  readonly class: 'simple' | 'complex' | 'specialized';
  readonly isolation: Place;
  /** Undefined in-process. */
  readonly pool: string | undefined;
  readonly reason: string;
}

export interface ClassifyOptions {
  /** A call this deep is complex. Default 2. */
  depth?: number;
  /** More tools than this are complex. Default 5. */
  tools?: number;
  /** Default 10,000. */
  tokens?: number;
  /** Default 2. */
  cpuMs?: number;
  /** An in-process task that holds the event loop for longer is blocking it. Default 10. */
  blockMs?: number;
  /** Move a task that blocks repeatedly to a thread. Default false. */
  adaptive?: boolean;
}

/** Returns another place for the call, or nothing to let the verdict stand. Not asked about a task without a `module`. */
export type ClassifyFunction = (
  verdict: Verdict,
  call: {
    readonly name: string;
    readonly input: unknown;
    readonly hints: Hints | undefined;
    readonly depth: number;
  },
) => Isolation | { isolation?: Place; pool?: string; reason?: string } | undefined;

export type Thresholds = Required<ClassifyOptions>;

const RULES = {
  depth: number(0),
  tools: number(0),
  tokens: number(0),
  cpuMs: number(0),
  blockMs: number(0),
  adaptive: boolean,
};

export function parseThresholds(options: unknown): Thresholds {
  return {
    depth: 2,
    tools: 5,
    tokens: 10_000,
    cpuMs: 2,
    blockMs: 10,
    adaptive: false,
    ...parseOptions(RULES, options, 'classify'),
  };
}

/** What is known of a call that has not been given a place. */
export interface Evidence {
  readonly hints: Hints | undefined;
  readonly depth: number;
  readonly hasModule: boolean;
  /** It is a plain function of `importTask`, which the host must not import. */
  readonly imported: boolean;
  /** It has repeatedly blocked the event loop. */
  readonly blocks: boolean;
  /** It has a timeout or a deadline. */
  readonly limited: boolean;
}

export type Finding = Pick<Verdict, 'class' | 'reason'>;

const simple = (reason: string): Finding => ({ class: 'simple', reason });
const complex = (reason: string): Finding => ({ class: 'complex', reason });

/** The first match wins. */
export function classify(call: Evidence, limits: Thresholds): Finding {
  const { hints = {} } = call;
  if (hints.requiresIsolation) return { class: 'specialized', reason: 'its hints say requiresIsolation' };
  if (!call.hasModule) return simple('it has no module');
  if (call.imported) return complex('importTask() means a thread');
  if (call.depth >= limits.depth) return complex(`depth ${call.depth} is ${limits.depth} or more`);
  for (const hint of ['tools', 'tokens', 'cpuMs'] as const) {
    if ((hints[hint] ?? 0) > limits[hint]) return complex(`${hint} ${hints[hint]} is over ${limits[hint]}`);
  }
  if (limits.adaptive && call.blocks)
    return complex(`it has repeatedly blocked the event loop for over ${limits.blockMs} ms`);
  if ((hints.cpuMs ?? hints.tools ?? hints.tokens) !== undefined)
    return simple('its hints say that it is cheap');
  if (call.limited) return complex('it has a timeout or deadline, which only a worker can enforce');
  return simple('nothing says that it is heavy or risky');
}

/** What a worker needs to classify its tasks' children as the host would. */
export interface ChildRules {
  readonly thresholds: Thresholds;
  readonly defaults: Pick<Policy, 'timeout' | 'deadline'> & { readonly hints?: Hints };
}

/** Whether a child is simple, and so runs beside its parent. Without `rules`, only the host can tell for most. */
export function staysWithParent(
  { address, policy }: Definition,
  options: Policy,
  hints: Hints | undefined,
  depth: number,
  rules: ChildRules | undefined,
): boolean {
  if (address.module === undefined) return !hints?.requiresIsolation;
  if (!rules || !mayStay(policy, options)) return false;
  const { defaults, thresholds } = rules;
  const limit = (key: 'timeout' | 'deadline'): number =>
    options[key] ?? policy[key] ?? defaults[key] ?? Infinity;
  const evidence = {
    hints: (options.hints ?? policy.hints) ? hints : defaults.hints,
    depth,
    hasModule: true,
    imported: address.export !== undefined,
    // There are no rules for a worker if the classifier is adaptive.
    blocks: false,
    limited: Math.min(limit('timeout'), limit('deadline')) < Infinity,
  };
  return classify(evidence, thresholds).class === 'simple';
}

/** Whether neither the call nor its task names a place. */
export function mayStay(policy: Policy, options: Policy): boolean {
  const { isolation = 'auto', pool } = placementOf(options) ?? policy;
  return isolation === 'auto' && pool === undefined;
}
