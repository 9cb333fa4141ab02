import { Excuses } from './excuses.js';
import { isPayloadOf } from './payloads.js';
import { HUNG_SETUP, THREAD_ACTOR_TIMEOUT } from './tasks.js';

const EXAMPLES = 8;

const echoed = (id, { status, value }, { does }) =>
  status === 'ok' && value.id === id && isPayloadOf(id, does, value.payload);
const succeeded = (id, { status, value }) => status === 'ok' && value === id + 1;

/** How each deed must end when nothing else interferes. */
const EXPECTED = {
  throw: (id, { status, message }) => status === 'error' && message === `thrown by ${id}`,
  exit: (_, { status, reason }) => status === 'crashed' && reason === 'exit',
  loop: (_, { status, timeout }, { options }) =>
    status === 'timeout' && timeout === (options?.timeout ?? THREAD_ACTOR_TIMEOUT),
  hog: (_, { status, reason }) => status === 'crashed' && reason === 'memory',
  execFail: (_, { status, code, message }) =>
    status === 'error' && code === 'ERR_PROGRAM' && /code 9\b/.test(message),
  execHang: (...told) => EXPECTED.loop(...told),
  execExit: (...told) => EXPECTED.exit(...told),
  stream: (_, { status }) => status === 'ok',
  streamThrow: (...told) => EXPECTED.throw(...told),
  streamExit: (...told) => EXPECTED.exit(...told),
  streamLoop: (...told) => EXPECTED.loop(...told),
  span: (id, { status, value }) => status === 'ok' && value.id === id,
  // Its round checks which calls have shared a worker's death.
  count: (...told) => EXPECTED.span(...told) || EXPECTED.exit(...told),
  bytes: echoed,
  text: echoed,
  oversize: (_, { status, code, limit }) =>
    status === 'error' && code === 'ERR_LIMIT' && limit === 'maxResultMb',
  // A call that is waiting when a set-up passes `startTimeout` is told so.
  hang: (_, { status, code, deadline, message }) =>
    status === 'timeout'
      ? deadline !== undefined
      : code === 'ERR_WORKER_START' && /not ready within/.test(message),
};

/** How many times a body must have signed: a call that was cut short may or may not have got that far. */
const SIGNED = { never: 0, once: 1, atMostOnce: 2 };
/** On a busy machine a loop's short timeout can pass before its first line has run. */
const SIGNATURES = { loop: SIGNED.atMostOnce, execHang: SIGNED.atMostOnce, hang: SIGNED.never };

/** Gives out ids, checks how each call ended against what it did, and remembers what the ledger should show. */
export class Judge {
  excuses = new Excuses();
  /** How many failures each kind of outside fault has accounted for. */
  excused = { kill: 0, freeze: 0, shortage: 0, 'shortage, in a program': 0 };
  misblamed = 0;
  /** How many programs have outlived their owners. */
  survivors = 0;
  /** How often a stream, a limit, a keyed actor or a reload has broken its word. */
  breaches = 0;
  ids = HUNG_SETUP + 1;
  #expected;
  #show;
  #shown = new Set();

  /** `show` is given examples of what was misblamed, as text. */
  constructor(mostIds, show) {
    this.#show = show;
    this.#expected = new Uint8Array(mostIds);
  }

  /** The first of as many ids as the call and its children need. */
  enrol(plan) {
    const id = this.ids;
    this.ids += 1 + childrenOf(plan);
    if (this.ids > this.#expected.length) throw new RangeError('The judge has run out of ids.');
    return id;
  }

  /** `began` is when the top-level call was submitted. */
  hear(id, plan, end, began) {
    if (this.#isRight(id, plan, end, began)) return;
    this.#expected.fill(SIGNED.atMostOnce, id, id + 1 + childrenOf(plan));
    this.#misblame({ id, plan, end });
  }

  /** A child of a wide parent that has ended. Its signature was allowed for with its parent's. */
  hearOrphan(end, began) {
    if (end.status !== 'cancelled' && !this.#excuse({}, end, began)) this.#misblame({ plan: 'wait', end });
  }

  /** The programs that are alive though their owner has ended. */
  hearSurvivors(pids) {
    this.survivors += pids.length;
  }

  hearBreach(what) {
    if (this.breaches++ < EXAMPLES) this.#show(what);
  }

  /** Compares the ledger's counts with what the outcomes imply. */
  audit(signed) {
    const found = { ran: 0, missing: 0, extra: 0 };
    for (let id = HUNG_SETUP + 1; id < signed.length; id++) {
      const expected = this.#expected[id];
      found.ran += signed[id];
      if (expected === SIGNED.once && signed[id] === 0) found.missing++;
      if (signed[id] > (expected === SIGNED.never ? 0 : 1)) found.extra++;
    }
    return found;
  }

  #isRight(id, plan, end, began) {
    const excuse = end.status !== 'ok' && this.#excuse(plan, end, began);
    if (excuse === 'shortage') return true;
    if (excuse || (plan.cancelAfter !== undefined && end.status === 'cancelled')) {
      this.#expected.fill(SIGNED.atMostOnce, id, id + 1 + childrenOf(plan));
      return true;
    }
    // A call that dies with a neighbour may have been a moment from its first line.
    const bystander = plan.does === 'count' && end.status !== 'ok';
    this.#expected[id] = bystander ? SIGNED.atMostOnce : (SIGNATURES[plan.does] ?? SIGNED.once);
    if (plan.does !== 'parent') return (EXPECTED[plan.does] ?? succeeded)(id, end, plan);
    return end.status === 'ok' && this.#isRight(id + 1, plan.child, end.value, began);
  }

  #excuse({ actor }, end, began) {
    const { excuses } = this;
    const kind =
      (excuses.wasKilled(end, began) && 'kill') ||
      (excuses.wasFrozen(end, began, actor) && 'freeze') ||
      (excuses.hadNoWorker(end) && 'shortage') ||
      (excuses.hadNoProgram(end) && 'shortage, in a program');
    if (kind) this.excused[kind]++;
    return kind;
  }

  /** The examples are of different errors, so that a common one does not hide the rest. */
  #misblame(example) {
    this.misblamed++;
    const { status, message, value } = example.end;
    const kind = `${status} ${message ?? value?.message}`.replace(/\d+/g, '');
    if (this.#shown.size === EXAMPLES || this.#shown.has(kind)) return;
    this.#shown.add(kind);
    const short = (key, field) => (key === 'payload' ? `${field?.length} long` : field);
    this.#show(JSON.stringify(example, short).slice(0, 1000));
  }
}

const childrenOf = ({ child }) => (child ? (child.count ?? 1) : 0);
