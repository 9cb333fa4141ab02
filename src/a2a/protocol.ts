/** The protocol's values, as both sides build and read them. */
import { randomUUID } from 'node:crypto';
import { Message, TaskState, type Part, type Role } from '@a2a-js/sdk';

const FINAL = new Set([
  TaskState.TASK_STATE_COMPLETED,
  TaskState.TASK_STATE_FAILED,
  TaskState.TASK_STATE_CANCELED,
  TaskState.TASK_STATE_REJECTED,
]);

/** Whether a task in this state can never leave it. */
export function isFinal(state: TaskState): boolean {
  return FINAL.has(state);
}

export function textMessage(role: Role, text: string, fields: Partial<Message>): Message {
  return { ...Message.fromJSON({ messageId: randomUUID(), role, parts: [{ text }] }), ...fields };
}

/** The text parts, which may be the pieces of one stream, end to end. */
export function textOf(parts: readonly Part[] = []): string {
  return parts.map(({ content }) => (content?.$case === 'text' ? content.value : '')).join('');
}
