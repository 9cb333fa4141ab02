/** The tasks that a model has started without waiting, and the three tools with which it looks after them. */
import { createHash } from 'node:crypto';
import { deferred, ignore } from '../../../supervisor/base/deferred.js';
import { pause } from '../../extension.js';
import type { Handle, TaskContext } from '../../index.js';
import { unlessAborted } from '../abort.js';
import { readParts, type Content } from '../messages/content.js';
import type { Postscript } from '../run/progress.js';
import type { ToolCall } from '../types.js';
import { CANCEL_TASK, CHECK_TASK, readWait, WAIT_FOR_TASKS } from './background-tools.js';
import { clip, LONGEST_RESULT } from './results.js';

const MOST_RUNNING = 128;
/** In characters, for what is said of a task besides its result. */
const HEAD_ROOM = 200;

interface Started {
  readonly id: string;
  readonly tool: string;
  readonly turn: number;
  readonly handle: Handle;
  /** Never rejects. */
  readonly ended: Promise<void>;
  /** Set once it has ended. */
  result?: Content;
  cancelledByModel?: true;
  /** How much the model knows: that it has started, that it is still open as the run would end, or how it ended. */
  told: 'started' | 'reminded' | 'result';
}

/** A task that the model has just been shown to have failed, or to be running still. */
export interface Surprise {
  readonly tool: string;
  readonly hasFailed: boolean;
  /** In which it was started. */
  readonly turn: number;
}

export class Background {
  readonly #tasks = new Map<string, Started>();
  #surprises: Surprise[] = [];
  /** Each is called whenever a task ends. */
  readonly #waits = new Set<() => void>();
  #fatal: { error: unknown } | undefined;

  /** @param onChange Gets what a run that resumes this one would have to be told. */
  constructor(
    private readonly ctx: TaskContext,
    private readonly onChange: (postscript: Postscript | undefined) => void,
  ) {}

  /** Throws what the model should be told, if it may start no more. */
  checkRoom(): void {
    if (this.#open().filter(({ result }) => !result).length >= MOST_RUNNING)
      throw new Error(`${MOST_RUNNING} tasks are running in the background. Wait for some, or cancel them.`);
  }

  /**
   * Gives the result of the call that has started a task.
   *
   * @param result Rejects only with what must end the run.
   * @param toTheEnd Whether to wait for the task first.
   */
  async add(
    { tool, toolCallId, position, turn }: ToolCall & { position: number; turn: number },
    handle: Handle,
    result: Promise<Content>,
    toTheEnd: boolean,
  ): Promise<Content> {
    // The same each time that a conversation is played, and not that of a task of an earlier run in it.
    const digest = createHash('sha256').update(`${position} ${this.#tasks.size} ${toolCallId}`).digest('hex');
    const ended = result
      .catch(
        (error: unknown) => ((this.#fatal ??= { error }), { ok: false, text: 'Error: It ended the run.' }),
      )
      .then((content) => {
        task.result = { ...content, text: clip(content.text) };
        this.#changed();
        for (const check of this.#waits) check();
      });
    const task: Started = { id: `task_${digest.slice(0, 10)}`, tool, turn, handle, ended, told: 'started' };
    this.#tasks.set(task.id, task);
    this.#changed();
    if (toTheEnd) await ended;
    return { ok: true, text: JSON.stringify({ id: task.id, status: 'started' }) };
  }

  /** Carries out a call of one of its tools. It throws what the model should be told. */
  async answer(tool: string, args: unknown, signal: AbortSignal): Promise<Content> {
    if (tool === WAIT_FOR_TASKS) return this.#show(await this.#wait(args, signal));
    const task = this.#find((args as { id?: unknown }).id);
    if (tool === CANCEL_TASK) {
      if (isUnderWay(task.handle)) task.cancelledByModel = true;
      task.handle.cancel('Its agent no longer wants it.');
      await unlessAborted(signal, task.ended);
    }
    return this.#show([task]);
  }

  /** For a model that is about to finish: each failure that it has not seen, and what else it has not been reminded of. */
  async reminder(): Promise<string | undefined> {
    // A task that has ended has no result until the hook has seen it.
    for (let late; (late = this.#open().find(({ handle, result }) => !result && !isUnderWay(handle)));)
      await late.ended;
    const failed = this.#open().filter(({ result }) => result?.ok === false);
    const news =
      failed.length > 0 ? `These background tasks have failed:\n${this.#show(failed).text}\n\n` : '';
    const open = this.#open();
    if (!open.some(({ told }) => told === 'started'))
      return news ? `${news}Finish again, as things now stand.` : undefined;
    for (const task of open) task.told = 'reminded';
    const list = open.map((task) => `${task.id} (${task.tool}, ${statusOf(task)})`).join(', ');
    return (
      `${news}You have not collected these background tasks: ${list}. Use ${WAIT_FOR_TASKS}, ${CHECK_TASK} or ` +
      `${CANCEL_TASK}, and then finish again. Any that are still running when you finish are cancelled.`
    );
  }

  takeSurprises(): Surprise[] {
    return this.#surprises.splice(0);
  }

  /** Throws if a task has ended with what ends the run, such as the error of a hook. */
  throwIfFatal(): void {
    if (this.#fatal) throw this.#fatal.error;
  }

  /** The goal is reached. It waits for those that it cancels, as what they have spent is part of the result. */
  async cancelAll(): Promise<void> {
    this.throwIfFatal();
    const open = this.#open();
    for (const { handle } of open) handle.cancel('Its agent has finished.');
    await Promise.all(open.map(({ ended }) => ended));
    this.throwIfFatal();
  }

  async #wait(args: unknown, signal: AbortSignal): Promise<Started[]> {
    const { ids, timeoutMs, any } = readWait(args);
    const tasks = ids ? [...new Set(ids)].map((id) => this.#find(id)) : this.#open();
    const hasEnded = ({ result }: Started): boolean => result !== undefined;
    const over = deferred();
    const check = (): void => {
      // Any task may end the run, not only those that are waited for.
      if (this.#fatal || tasks.every(hasEnded) || (any && tasks.some(hasEnded))) over.resolve();
    };
    const timer = new AbortController();
    if (timeoutMs !== Infinity) pause(this.ctx, timeoutMs, timer.signal).then(over.resolve, ignore);
    this.#waits.add(check);
    check();
    await unlessAborted(signal, over.promise).finally(() => (timer.abort(), this.#waits.delete(check)));
    return tasks;
  }

  #show(tasks: readonly Started[]): Content {
    if (tasks.length === 0) return { ok: true, text: 'No background task is left to wait for.' };
    for (const task of tasks) {
      const { tool, turn, result } = task;
      if (!result?.ok && task.told !== 'result' && !task.cancelledByModel)
        this.#surprises.push({ tool, turn, hasFailed: result !== undefined });
      if (result) task.told = 'result';
    }
    this.#changed();
    // They share the room of one result.
    const text = describe(tasks, Math.max(0, Math.floor(LONGEST_RESULT / tasks.length) - HEAD_ROOM));
    return readParts([{ type: 'text', text }, ...tasks.flatMap(({ result }) => result?.files ?? [])]);
  }

  #find(id: unknown): Started {
    const task = this.#tasks.get(id as string);
    if (task) return task;
    const open = this.#open().map((each) => each.id);
    const known = open.length > 0 ? `Those that are open: ${open.join(', ')}.` : 'None is open.';
    throw new Error(`This run has no background task ${JSON.stringify(id)}. ${known}`);
  }

  /** Those whose result the model has not seen. */
  #open(): Started[] {
    return [...this.#tasks.values()].filter(({ told }) => told !== 'result');
  }

  #changed(): void {
    const open = this.#open();
    const preface =
      'The run was stopped. This is how its background tasks stood. Those that were running have been cancelled, ' +
      'and may have taken effect.';
    const doubtfulSince = Math.min(...open.flatMap(({ result, turn }) => (result?.ok ? [] : turn)));
    this.onChange(
      open.length > 0 ? { text: `${preface}\n${describe(open, LONGEST_RESULT)}`, doubtfulSince } : undefined,
    );
  }
}

function isUnderWay({ status }: Handle): boolean {
  return status === 'queued' || status === 'running';
}

function statusOf({ result, handle }: Started): string {
  if (!result) return 'running';
  return result.ok ? 'done' : handle.status === 'cancelled' ? 'cancelled' : 'failed';
}

/** A line of JSON for each, and at most `room` characters of its result below that. */
function describe(tasks: readonly Started[], room: number): string {
  const each = tasks.map((task) => {
    const { id, tool, result } = task;
    const head = JSON.stringify({ id, tool, status: statusOf(task) });
    return result ? `${head}\n${clip(result.text, room)}` : head;
  });
  return each.join('\n\n');
}
