/**
 * What a client is told of how a run ended. An error's own message never goes out: it may hold paths, a
 * provider's reply or a tool's secrets. The client gets a fixed sentence and the runtime's code.
 */
import { TaskState } from '@a2a-js/sdk';
import { messageOf, SupervisorError, toError } from '../../../supervisor/base/errors.js';
import { isRecord } from '../../../supervisor/base/options.js';
import type { Outcome } from '../../index.js';
import type { FinalState } from './served-task.js';

const { TASK_STATE_COMPLETED, TASK_STATE_FAILED, TASK_STATE_CANCELED, TASK_STATE_REJECTED } = TaskState;

const BY_STATUS = {
  error: [TASK_STATE_FAILED, 'The agent failed'],
  timeout: [TASK_STATE_FAILED, 'The agent ran out of time'],
  crashed: [TASK_STATE_FAILED, 'The agent crashed'],
  cancelled: [TASK_STATE_CANCELED, 'The task was cancelled'],
  rejected: [TASK_STATE_REJECTED, 'The agent did not take the task'],
} as const;

export function failure(status: keyof typeof BY_STATUS, error: Error): FinalState {
  const [state, sentence] = BY_STATUS[status];
  if (!(error instanceof SupervisorError)) return { state, why: `${sentence}.` };
  return { state, why: `${sentence} (${error.code}).`, code: error.code };
}

export function refusal(code: 'ERR_STOPPED' | 'ERR_QUEUE_FULL'): FinalState {
  const what = code === 'ERR_STOPPED' ? 'is closing' : 'has too many tasks in flight';
  return { state: TASK_STATE_REJECTED, why: `The server ${what} (${code}). Try again later.`, code };
}

/** Throws if the outcome's value is nothing that can be sent. */
export function finalStateOf(outcome: Outcome, agent: string, answerBytes: number): FinalState {
  if (outcome.status !== 'ok') return failure(outcome.status, outcome.error);
  const { text, outputs } = isRecord(outcome.value) ? outcome.value : {};
  if (typeof text !== 'string') throw unsendable(agent, 'it has no "text" that is a string');
  const json = isRecord(outputs) && Object.keys(outputs).length > 0 ? toJson(agent, outputs) : undefined;
  if (text.length > answerBytes || jsonBytes(text) + Buffer.byteLength(json ?? '') > answerBytes)
    throw tooLong(agent, answerBytes);
  return { state: TASK_STATE_COMPLETED, text, outputs: json };
}

/** The room that a text takes inside a JSON string. */
export function jsonBytes(text: string): number {
  return Buffer.byteLength(JSON.stringify(text)) - 2;
}

export function tooLong(agent: string, answerBytes: number): SupervisorError {
  const message = `The answer of agent "${agent}" passed ${answerBytes} bytes. Raise limits.answerBytes.`;
  return new SupervisorError('ERR_LIMIT', message, { task: agent });
}

function toJson(agent: string, outputs: object): string {
  try {
    return JSON.stringify(outputs);
  } catch (thrown) {
    throw unsendable(agent, `its outputs are not JSON (${messageOf(toError(thrown))})`);
  }
}

function unsendable(agent: string, why: string): SupervisorError {
  const message = `The result of agent "${agent}" cannot be sent over A2A: ${why}.`;
  return new SupervisorError('ERR_INVALID_OUTPUT', message, { task: agent });
}
