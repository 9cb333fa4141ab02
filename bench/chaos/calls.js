import { setTimeout as sleep } from 'node:timers/promises';
import { payloadOf } from './payloads.js';
import { deed, describeEnd } from './tasks.js';

const STATUSES = { ERR_TASK_TIMEOUT: 'timeout', ERR_WORKER_CRASH: 'crashed', ERR_WORKER_START: 'crashed' };
/** A pool with no workers fails calls at once. Callers that did not wait would use up the run on that. */
const RETRY_MS = 100;

/** Makes planned calls, has each judged, and counts them. */
export class Calls {
  submitted = 0;
  settled = 0;
  /** How many ended with each status. */
  ends = {};
  /** How many of each deed were not kept from it by a cancel or by the lack of a worker. */
  deeds = {};
  longestMs = 0;

  constructor(sup, judge) {
    this.sup = sup;
    this.judge = judge;
  }

  /** `spawned` is given the call's handle, and takes the place of the plan's `cancelAfter`. */
  async make(plan, spawned) {
    const id = this.judge.enrol(plan);
    const began = Date.now();
    this.submitted++;
    const end = describeEnd(await this.#submit(id, plan, spawned));
    this.settled++;
    this.longestMs = Math.max(this.longestMs, Date.now() - began);
    this.ends[end.status] = (this.ends[end.status] ?? 0) + 1;
    this.judge.hear(id, plan, end, began);
    if (end.code === 'ERR_WORKER_START') await sleep(RETRY_MS);
    else if (end.status !== 'cancelled') this.deeds[plan.does] = (this.deeds[plan.does] ?? 0) + 1;
    return end;
  }

  #submit(id, { task = deed, submit, actor, key, does, child, cancelAfter, priority, options }, spawned) {
    const order = { id, does };
    if (child) order.child = child;
    if (does === 'bytes' || does === 'text') order.payload = payloadOf(id, does);
    if (submit) return submit(order);
    if (actor) {
      const failed = (error) => ({ status: STATUSES[error.code] ?? 'error', error });
      return this.sup
        .actor(actor, key)
        .act(order)
        .then((value) => ({ status: 'ok', value }), failed);
    }
    const handle = this.sup.spawn(task, order, { ...options, priority });
    if (spawned) spawned(handle);
    else if (cancelAfter !== undefined) setTimeout(handle.cancel, cancelAfter);
    return handle.outcome;
  }
}
