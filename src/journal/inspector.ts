import { aboutPath, type ChildKind } from '../extension.js';
import type { Journal, Outcome, RunFilter, RunInfo, Status } from '../index.js';
import { noSuchRun } from './errors.js';
import { Operator } from './host/operator.js';
import { partsOf } from './journals.js';
import { History, type Child } from './run/history.js';
import { Contents } from './store/contents.js';
import { readOutcome } from './store/outcome.js';
import { RunTable } from './store/runs.js';
import { fromBytes, Values } from './store/values.js';

/** A call, step or wait of which a run has a record, or below which it has one. */
export interface RecordedChild {
  readonly kind: ChildKind;
  /** A sleep or a timeout has none. */
  readonly name: string;
  /** `'waiting'` is a wait that has begun, and `'unfinished'` anything else that has no outcome. */
  readonly status: Status | 'waiting' | 'unfinished';
  readonly endedAt?: number;
  /** When a wait that has begun ends, if it has a time. */
  readonly dueAt?: number;
  /** Its result or its error. */
  readonly read: () => Promise<unknown>;
  readonly children: readonly RecordedChild[];
}

/** A journal's runs, for a tool that holds none of them. It may be open beside a supervisor, which sees its changes within a second. */
export interface JournalInspector {
  list(filter?: RunFilter): Promise<RunInfo[]>;
  show(
    runId: string,
  ): Promise<RunInfo & { input: unknown; outcome: Outcome | undefined; children: RecordedChild[] }>;
  signal(runId: string, name: string, value: unknown): Promise<void>;
  /** False if it had ended. */
  cancel(runId: string, reason?: unknown): Promise<boolean>;
  retry(runId: string): Promise<void>;
  /** False if there was none. */
  delete(runId: string): Promise<boolean>;
  close(): Promise<void>;
}

/** Rejects if there is no journal there: it makes none. */
export async function inspectJournal(journal: Journal): Promise<JournalInspector> {
  const { connect, settings } = partsOf.get(journal)!;
  const db = connect();
  await db.open(undefined).catch(async (error: Error) => (await db.close(), Promise.reject(error)));
  const [table, contents] = [new RunTable(db), new Contents(db)];
  const operator = new Operator(table, new Values(settings.maxValueMb), settings.maxChildren);

  function describe(uid: string, { children }: Child): RecordedChild[] {
    return Array.from(children ?? [], ([part, child]) => {
      const { outcome, dueAt } = child;
      const ended = outcome?.kind as Status | undefined;
      return {
        ...aboutPath(part),
        status: ended ?? (dueAt === undefined ? 'unfinished' : 'waiting'),
        ...(outcome ? { endedAt: outcome.at } : Number.isFinite(dueAt) && { dueAt }),
        read: async () =>
          outcome &&
          fromBytes(outcome.value ?? (await contents.entryValue(uid, outcome.seq)), `entry ${outcome.seq}`),
        children: describe(uid, child),
      };
    });
  }

  return {
    list: (filter) => operator.list(filter),
    async show(runId) {
      const { uid } = (await operator.find(runId)) ?? {};
      const [info, call] =
        uid === undefined ? [] : await Promise.all([table.info(runId), contents.call(uid)]);
      if (uid === undefined || !info || !call) throw noSuchRun(runId);
      const history = new History(true);
      for (let more = true; more;) {
        const page = await contents.entries(uid, history.lastSeq);
        for (const entry of page.entries) history.add(entry);
        more = page.more;
      }
      const ended = await table.outcomeOf(uid);
      return {
        ...info,
        input: fromBytes(call.input, `the input of run "${runId}"`),
        outcome: ended && readOutcome(runId, ended.outcome),
        children: describe(uid, history.root),
      };
    },
    signal: async (...signal) => void (await operator.signal(...signal)),
    cancel: async (runId, reason) => (await operator.cancel(runId, reason)) !== undefined,
    retry: async (runId) => void (await operator.retry(runId)),
    delete: async (runId) => (await operator.delete(runId)) !== undefined,
    close: () => db.close(),
  };
}
