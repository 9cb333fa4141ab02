import { SlidingWindow } from './base/sliding-window.js';
import { inStints, Stint } from './base/stint.js';
import { Child, type ChildInfo, type Environment } from './child.js';
import type { SupervisorError } from './base/errors.js';
import { SerialQueue } from './serial-queue.js';
import * as refusal from './errors.js';
import { joinPath, type ChildPlan, type Incarnation, type Launch, type Site, type TreePlan } from './spec.js';
import { restartRange, shouldRestart, shouldShutDown, type Exit } from './strategy.js';

/** Starts and stops that only wait for promises would starve timers and I/O. It counts those of every supervisor. */
const stint = new Stint();

/**
 * One incarnation of an OTP supervisor.
 *
 * Every change to the children is a job in one mailbox, so a start, a stop or a whole group restart
 * finishes before the next begins. Only `kill` and the tail of `stopIntake` act from outside it.
 */
export class Tree {
  /** In start order. */
  readonly children = new Map<string, Child>();
  readonly #queue: SerialQueue;
  readonly #budget: SlidingWindow;
  readonly #backoffTimers = new Set<() => void>();
  /** Intake children that have been asked to stop, and are no longer supervised. */
  readonly #leaving = new Set<Child>();
  #alive = true;
  #killed = false;

  /** @param onExit Called if the supervisor ends by itself: by giving up, or by auto-shutdown. */
  constructor(
    readonly plan: TreePlan,
    readonly path: string,
    private readonly env: Environment,
    private readonly onExit: (exit: Exit) => void,
  ) {
    this.#queue = new SerialQueue(stint, () => env.changed());
    this.#budget = new SlidingWindow(plan.intensity, plan.period);
    for (const child of plan.children) this.#add(child);
  }

  get alive(): boolean {
    return this.#alive;
  }

  /** Whether a job is running or waiting, so that the children's states may be about to change. */
  get busy(): boolean {
    return this.#queue.busy;
  }

  /** Starts the children in order. If one fails, those before it are stopped and this rejects. */
  boot(): Promise<void> {
    return this.#queue.post(async () => {
      try {
        for (const child of this.children.values()) {
          if (stint.spent()) await stint.rest();
          await this.#start(child);
        }
      } catch (error) {
        await this.#shutDown();
        throw error;
      }
    });
  }

  stop(): Promise<void> {
    return this.#queue.post(() => this.#shutDown());
  }

  /** Ends every child at once, without waiting for its queue or for their `shutdown`. */
  async kill(): Promise<void> {
    this.#killed = true;
    this.#alive = false;
    const children = [...this.children.values(), ...this.#leaving].reverse();
    for (const child of children) child.interrupt();
    await Promise.all([stopTogether(children, 0), this.stop()]);
  }

  /** Stops the intake children for good. The others stay supervised while these finish their requests. */
  async stopIntake(): Promise<void> {
    await this.#queue.post(() => {
      for (const child of this.children.values()) if (child.plan.intake) this.#leaving.add(child);
      for (const child of this.#leaving) child.callOffRestart();
    });
    await stopInTurn([...this.#leaving].reverse());
  }

  startChild(plan: ChildPlan): Promise<ChildInfo> {
    return this.#manage(async () => {
      if (this.children.has(plan.id)) throw refusal.exists(joinPath(this.path, plan.id));
      if (this.children.size >= this.plan.maxChildren) throw refusal.full(this.path, this.plan.maxChildren);
      const child = this.#add(plan);
      try {
        await this.#start(child);
      } catch (error) {
        this.children.delete(plan.id);
        throw error;
      }
      return child.info;
    });
  }

  terminateChild(id: string): Promise<void> {
    return this.#manage(async () => {
      const child = this.find(id);
      await child.terminate();
      this.#rest(child);
    });
  }

  restartChild(id: string): Promise<ChildInfo> {
    return this.#manage(async () => {
      const child = this.#findStopped(id);
      await this.#start(child);
      return child.info;
    });
  }

  deleteChild(id: string): Promise<void> {
    return this.#manage(() => void this.children.delete(this.#findStopped(id).plan.id));
  }

  find(id: string): Child {
    const child = this.children.get(id);
    if (!child) throw refusal.notFound(this.path, id, [...this.children.keys()]);
    return child;
  }

  #findStopped(id: string): Child {
    const child = this.find(id);
    if (child.life || child.pending) throw refusal.running(child.path, child.life ? 'running' : 'restarting');
    return child;
  }

  #manage<T>(job: () => T | Promise<T>): Promise<T> {
    return this.#queue.post(() => {
      if (!this.#alive) throw refusal.supervisorDown(this.path);
      return job();
    });
  }

  /** Posts a job of the supervisor's own, which lapses if the supervisor has ended by its turn. */
  #later(job: () => Promise<void>): void {
    void this.#queue.post(() => (this.#alive ? job() : undefined));
  }

  #add(plan: ChildPlan): Child {
    const launch: Launch =
      plan.kind === 'supervisor' ? (site) => launchSubtree(child, plan.tree, site, this.env) : plan.launch;
    const child: Child = new Child(plan, joinPath(this.path, plan.id), launch, this.env);
    this.children.set(plan.id, child);
    return child;
  }

  async #start(child: Child): Promise<void> {
    if (this.#killed) throw refusal.supervisorDown(this.path);
    if (this.#leaving.has(child)) throw refusal.leaving(child.path);
    await child.start((life, exit) =>
      this.#later(async () => {
        // A group restart or a management call may have dealt with this life while its exit waited.
        if (child.life !== life || this.#leaving.has(child)) return;
        child.noteExit(life);
        await this.#exited(child, exit);
      }),
    );
  }

  async #exited(child: Child, exit: Exit): Promise<void> {
    const again = shouldRestart(child.plan.restart, exit);
    if (again) child.awaitRestart();
    await child.stop();
    if (again) return this.#restart(child);

    this.#rest(child);
    const significantLeft = (): boolean => {
      for (const { plan, life, pending } of this.children.values())
        if (plan.significant && (life ?? pending)) return true;
      return false;
    };
    if (child.plan.significant && shouldShutDown(this.plan.autoShutdown, significantLeft)) await this.#exit();
  }

  /** One restart attempt, on account of `child`. */
  async #restart(child: Child): Promise<void> {
    if (!this.#alive) return;
    if (!this.#budget.charge(this.env.clock.now())) {
      const error = refusal.gaveUp(this.path, this.plan, child.path, child.error);
      this.env.emit({ type: 'supervisor.giveUp', at: Date.now(), path: this.path, child: child.path, error });
      return this.#exit(error);
    }

    const token = {};
    const range = restartRange(this.plan.strategy, this.children.values(), child).filter(
      (c) => !this.#leaving.has(c),
    );
    for (const member of range) {
      if (member.plan.restart === 'temporary') member.callOffRestart();
      else member.awaitRestart(token);
    }
    await stopInTurn(range.toReversed());
    for (const member of range) if (!member.pending) this.#rest(member);

    const { backoff } = child.plan;
    if (!backoff) return this.#resume(range, token);
    const cancel = this.env.clock.after(child.nextDelay(backoff), () => {
      this.#backoffTimers.delete(cancel);
      this.#later(() => this.#resume(range, token));
    });
    this.#backoffTimers.add(cancel);
  }

  /** Starts those of `range` that still wait for `token`. One that fails gets an attempt of its own. */
  async #resume(range: readonly Child[], token: object): Promise<void> {
    for (const child of range) {
      if (stint.spent()) await stint.rest();
      if (child.pending !== token) continue;
      try {
        await this.#start(child);
      } catch {
        for (const other of range) if (other.pending === token) other.callOffRestart();
        const retry = child.awaitRestart();
        return this.#later(async () => (child.pending === retry ? this.#restart(child) : undefined));
      }
    }
  }

  /** A child is down and will not restart: it keeps its place only if it could be started again. */
  #rest(child: Child): void {
    if (child.plan.restart === 'temporary' || this.plan.strategy === 'simple_one_for_one') {
      this.children.delete(child.plan.id);
    }
  }

  async #exit(error?: SupervisorError): Promise<void> {
    const down = this.#shutDown();
    // A parent must not act until this one is gone. The root's owner should know at once that it is going.
    if (this.path !== '') await down;
    this.onExit({ kind: 'clean', error });
    await down;
  }

  async #shutDown(): Promise<void> {
    this.#alive = false;
    for (const cancel of this.#backoffTimers) cancel();
    this.#backoffTimers.clear();
    const children = [...this.children.values()].reverse();
    for (const child of children) child.callOffRestart();
    await (this.plan.strategy === 'simple_one_for_one' ? stopTogether(children) : stopInTurn(children));
  }
}

async function stopInTurn(children: readonly Child[]): Promise<void> {
  for (const child of children) {
    if (stint.spent()) await stint.rest();
    await child.stop();
  }
}

async function stopTogether(children: readonly Child[], shutdown?: number): Promise<void> {
  const stops: Promise<void>[] = [];
  await inStints(children, (child) => stops.push(child.stop(shutdown)));
  await Promise.all(stops);
}

/** A supervisor as the child of another. Each incarnation is new: the original specs and an empty budget. */
async function launchSubtree(
  child: Child,
  plan: TreePlan,
  site: Site,
  env: Environment,
): Promise<Incarnation> {
  const tree = new Tree(plan, site.path, env, (exit) => site.exit(exit));
  const forget = child.holdSubtree(tree);
  site.signal.addEventListener('abort', () => void tree.kill());
  try {
    await tree.boot();
  } catch (error) {
    forget();
    throw error;
  }
  return { stop: () => tree.stop().then(forget), kill: () => tree.kill() };
}
