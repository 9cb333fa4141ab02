import { randomBytes, randomUUID } from 'node:crypto';
import { label, misuse, parseOptions, record, suggest } from '../../../supervisor/base/options.js';
import { CALL_RULES, definitionOf, digestOf, type Definition, type JournalHost } from '../../extension.js';
import { conflict } from '../errors.js';
import type { RunRow, RunTable } from '../store/runs.js';
import type { Values } from '../store/values.js';
import type { Scheduler } from './scheduler.js';

const { signal: _signal, highWaterMark: _window, stallTimeout: _stall, ...STORED_RULES } = CALL_RULES;
const RULES = { ...STORED_RULES, runId: label };

/** Stores new runs. */
export class Starter {
  constructor(
    private readonly host: Pick<JournalHost, 'check'> & { readonly number: number },
    private readonly tasks: ReadonlyMap<string, Definition>,
    private readonly table: Pick<RunTable, 'insert' | 'find'>,
    private readonly values: Values,
    private readonly scheduler: Pick<Scheduler, 'reserve' | 'fill'>,
  ) {}

  /** Gives the run with that id, new or not. A new one that need not queue has `begin`. */
  async start(
    task: unknown,
    given: unknown,
    settings: unknown = {},
  ): Promise<{ row: RunRow; begin?: () => void }> {
    const { table, values, scheduler } = this;
    const definition = this.#listed(definitionOf(task));
    const { name } = definition.address;
    const { runId: id = randomUUID(), ...policy } = parseOptions(RULES, settings);
    // They are stored as they were written, which is a form that no release will change.
    const { runId: _, ...written } = record(settings, 'options');
    const options = values.of(name, 'options', written);
    const input = values.of(name, 'input', definition.prepare ? definition.prepare(given) : given);
    this.host.check(definition, input.copy, policy);
    const digest = digestOf(input.copy);

    // Once more if the run that had the id has just been deleted.
    for (;;) {
      const [uid, at] = [randomBytes(16).toString('base64url'), Date.now()];
      const holder = scheduler.reserve(uid) ? this.host.number : null;
      const run = { uid, id, task: name, digest, holder, at, options: options.bytes, input: input.bytes };
      const row = await table
        .insert(run)
        .catch((error: Error) => (scheduler.fill(uid), Promise.reject(error)));
      if (row && holder === null) return { row };
      if (row) {
        const claim = { ...row, resumes: 0, signals: 0, started_at: at, tried_at: at };
        return {
          row,
          begin: scheduler.fill(uid, { claim, call: { input: input.copy, options: options.copy } }),
        };
      }
      scheduler.fill(uid);
      const existing = await table.find(id);
      if (existing?.task === name && existing.digest === digest) return { row: existing };
      if (existing) throw conflict(id, name, existing.task);
    }
  }

  #listed(definition: Definition): Definition {
    const { name, key, module } = definition.address;
    const listed = this.tasks.get(name);
    if (listed && (listed === definition || (module !== undefined && listed.address.key === key)))
      return listed;
    const hint = listed ? 'They have another task of that name.' : suggest(name, [...this.tasks.keys()]);
    throw misuse(
      `Task "${name}" is not among the journal's "tasks", so a run of it could not be resumed. ${hint}`,
    );
  }
}
