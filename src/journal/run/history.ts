import type { Entry, EntryKind } from '../store/schema.js';

/** What a run's entries say of one call, step or wait. */
export class Child {
  /** By the last part of their paths, in the order in which they were first mentioned. */
  children: Map<string, Child> | undefined = undefined;
  outcome: Entry | undefined = undefined;
  /** Whether its outcome is a cancel from before a retry, which the body may or may not make again. */
  provisional = false;
  /** Whether it has `rerun: false`, and may have run. */
  began = false;
  attempt = 1;
  /** Of a task with a deadline that has left to wait: when it was first called. */
  since: number | undefined = undefined;
  /** Of a task that has left to wait, and has done nothing since: what it waits for. */
  wake: Uint8Array | undefined = undefined;
  /** Of a wait that has begun. */
  dueAt: number | undefined = undefined;
  /** Its own and its descendants'. */
  notes: Uint8Array[] | undefined = undefined;
}

const NO_OUTCOME: readonly EntryKind[] = ['began', 'waiting', 'left', 'retried', 'reset', 'note'];

/** The tree that a run's entries describe. Entries that are read back and entries that are being written build it alike. */
export class History {
  readonly root = new Child();
  /** The numbers of the signals that waits have taken. */
  readonly taken = new Set<number>();
  lastSeq = 0;
  outcomes = 0;

  /** Unless it is `whole`, it forgets what is below a success, as that will never be asked for. */
  constructor(private readonly whole = false) {}

  find(path: string): Child | undefined {
    let child: Child | undefined = this.root;
    for (const part of partsOf(path)) child = child?.children?.get(part);
    return child;
  }

  /** What the body of the call at `path` can ask for, by their paths from there. */
  within(path: string): [path: string, child: Child][] {
    const found: [string, Child][] = [];
    const visit = ({ children }: Child, prefix: string): void => {
      for (const [part, child] of children ?? []) {
        // A step's children are made by the same body. A task's are made by its own.
        if (child.outcome ?? part.startsWith('task:')) found.push([prefix + part, child]);
        else visit(child, `${prefix}${part}/`);
      }
    };
    visit(this.find(path) ?? new Child(), '');
    return found;
  }

  add(entry: Entry): void {
    const { kind, detail } = entry;
    const line = this.#lineTo(entry.path);
    const child = line.at(-1)!;
    this.lastSeq = entry.seq;
    for (const each of line) {
      if (each.provisional) each.outcome = undefined;
      each.provisional = false;
      each.wake = undefined;
    }
    if (!NO_OUTCOME.includes(kind)) this.#end(child, entry);
    else if (kind === 'note') for (const each of line) (each.notes ??= []).push(entry.value!);
    else if (kind === 'began') child.began = true;
    else if (kind === 'waiting') child.dueAt = detail ?? Infinity;
    else if (kind === 'left') [child.since, child.wake] = [detail ?? undefined, entry.value ?? undefined];
    else if (kind === 'reset') forget(child, true);
    else {
      child.attempt = detail!;
      forgetBelow(child, false);
    }
  }

  #end(child: Child, entry: Entry): void {
    const { kind, path, detail } = entry;
    this.outcomes++;
    child.outcome = entry;
    if (kind !== 'ok') return;
    if (path.startsWith('signal:', path.lastIndexOf('/') + 1)) this.taken.add(detail!);
    if (!this.whole) child.children = child.notes = undefined;
  }

  /** From the root down. */
  #lineTo(path: string): Child[] {
    const line = [this.root];
    for (const part of partsOf(path)) {
      const children = (line.at(-1)!.children ??= new Map<string, Child>());
      if (!children.has(part)) children.set(part, new Child());
      line.push(children.get(part)!);
    }
    return line;
  }
}

export function below(path: string, relative: string): string {
  return path === '' ? relative : `${path}/${relative}`;
}

function partsOf(path: string): string[] {
  return path === '' ? [] : path.split('/');
}

/** Has the children of `parent` run again, at any depth, unless they have succeeded. */
function forgetBelow(parent: Child, byHand: boolean): void {
  const passed = passedWaits(parent);
  const unprovoked = unprovokedCancels(parent, passed);
  for (const child of parent.children?.values() ?? [])
    if (!passed.has(child)) forget(child, byHand, unprovoked.has(child));
}

/** One with `rerun: false` that has begun runs again only `byHand`. */
function forget(child: Child, byHand: boolean, provisional = false): void {
  const { outcome } = child;
  if (outcome?.kind === 'ok' || (child.began && !byHand)) return;
  if (outcome && !provisional) child.outcome = child.dueAt = undefined;
  child.provisional = provisional;
  child.began = false;
  child.attempt = 1;
  child.since = child.wake = undefined;
  forgetBelow(child, byHand);
}

/**
 * The tasks that were cancelled other than upon a failure, as the loser of a race is. To start one again while the body is
 * on its way to cancelling it would let it take signals and have effects.
 */
function unprovokedCancels(parent: Child, passed: ReadonlySet<Child>): Set<Child> {
  const unprovoked = new Set<Child>();
  let followsFailure = false;
  for (const [part, child] of endedOf(parent)) {
    const { kind } = child.outcome!;
    if (kind !== 'cancelled') followsFailure = kind !== 'ok' && !passed.has(child);
    else if (!followsFailure && part.startsWith('task:')) unprovoked.add(child);
  }
  return unprovoked;
}

/** In the order of their outcomes. */
function endedOf({ children }: Child): [part: string, child: Child][] {
  const ended = [...(children ?? [])].filter(([, { outcome }]) => outcome);
  return ended.sort(([, a], [, b]) => a.outcome!.seq - b.outcome!.seq);
}

/**
 * The waits for signals that have timed out, and that the body has gone on from: to another wait of that name, or to a child
 * that has failed. To open one again would be to sit through it again, or to take a signal that was for a later one.
 */
function passedWaits(parent: Child): Set<Child> {
  const all = [...(parent.children ?? [])];
  const likenessOf = (part: string): string => part.slice(0, part.lastIndexOf(':'));
  const passed = new Set<Child>();
  const laterNames = new Set(all.flatMap(([part, { outcome }]) => (outcome ? [] : likenessOf(part))));
  let hasLaterFailure = false;
  for (const [part, child] of endedOf(parent).reverse()) {
    const { kind } = child.outcome!;
    const likeness = likenessOf(part);
    if (!part.startsWith('signal:')) hasLaterFailure ||= kind !== 'ok' && kind !== 'cancelled';
    else if (kind === 'timeout' && (hasLaterFailure || laterNames.has(likeness))) passed.add(child);
    laterNames.add(likeness);
  }
  return passed;
}
