/**
 * What the host keeps for each running agent: its account of tokens, and its turn at a conversation.
 *
 * A run holds both through `lease`, a child that never ends by itself. The runtime cancels a child when its
 * parent's attempt ends, a kill included, so neither can be left behind.
 */
import { once } from 'node:events';
import { deferred, type Deferred } from '../../../supervisor/base/deferred.js';
import { defineTaskWith, storage } from '../../extension.js';
import type { TaskContext } from '../../index.js';
import { unlessAborted } from '../abort.js';
import type { Lineage } from '../events.js';
import type { Message } from '../run/messages.js';
import { noteUsage } from '../run/progress.js';
import type { Usage } from '../types.js';
import { Account, type Budget } from './account.js';
import { Conversations } from './conversations.js';

export interface Terms {
  readonly name: string;
  readonly maxTokens: number;
  /** Undefined if the run uses no stored conversation. */
  readonly key: string | undefined;
}

export type Errand =
  | { readonly type: 'begin' }
  | { readonly type: 'open'; readonly prompt: number }
  | { readonly type: 'charge'; readonly usage: Usage }
  | { readonly type: 'finish'; readonly messages: readonly Message[] };

/** The answer to every errand. */
export interface Standing {
  readonly usage: Usage;
  readonly exhausted: Budget | undefined;
  /** To `begin`: what the agent remembers. */
  readonly messages: Message[] | undefined;
}

interface Seat {
  readonly account: Account;
  readonly key: string | undefined;
}

type Reservation = Deferred<Seat> & { seat?: Seat };

const KEY = Symbol.for('overtree.agentRuns');

/** By the id of the agent's execution. An errand may start before the lease does, and then waits for it. */
function seatsOf(ctx: TaskContext): Map<string | undefined, Reservation> {
  return storage(ctx, KEY, () => new Map<string | undefined, Reservation>());
}

function reserve(ctx: TaskContext): Reservation {
  const seats = seatsOf(ctx);
  const run = ctx.execution.parentId;
  if (!seats.has(run)) {
    seats.set(run, deferred());
    ctx.signal.addEventListener('abort', () => seats.delete(run));
  }
  return seats.get(run)!;
}

const onHost = defineTaskWith({ hidden: true });

export const lease = onHost({
  name: 'agent lease',
  module: import.meta.url,
  isolation: 'inline',
  async run({ name, maxTokens, key }: Terms, ctx) {
    const parent = seatsOf(ctx).get((ctx.metadata as Lineage).agentRun)?.seat?.account;
    const account = new Account(name, maxTokens, parent, (usage) => noteUsage(ctx, usage));
    noteUsage(ctx, account.usage);
    const reservation = reserve(ctx);
    reservation.resolve((reservation.seat = { account, key }));
    await once(ctx.signal, 'abort');
    seatsOf(ctx).delete(ctx.execution.parentId);
    account.close();
    if (key !== undefined) Conversations.of(ctx).leave(key, account);
  },
});

export const errand = onHost({
  name: 'agent errand',
  module: import.meta.url,
  isolation: 'inline',
  async run(request: Errand, ctx): Promise<Standing> {
    const { account, key } = await unlessAborted(ctx.signal, reserve(ctx).promise);
    // If the run has ended meanwhile, so has its lease, and nothing would give up a turn taken now.
    ctx.throwIfCancelled();
    let messages: Message[] | undefined;
    if (request.type === 'open') account.openCall(request.prompt);
    if (request.type === 'charge') account.charge(request.usage);
    if (request.type === 'begin' && key)
      messages = await Conversations.of(ctx).enter(key, account, ctx.signal);
    if (request.type === 'finish' && key) await Conversations.of(ctx).save(key, account, request.messages);
    return { usage: account.usage, exhausted: account.exhausted, messages };
  },
});
