/** How runs and their values are put into words. */
import { isError, show, summaryOf, textOf } from '../../../supervisor/base/errors.js';
import type { RunInfo } from '../../index.js';
import { printable } from '../command.js';
import type { Cell, Tone } from '../health/table.js';

const BRIEF_CHARACTERS = 200;

const TONES: Record<string, Tone> = {
  ok: 'green',
  running: 'cyan',
  queued: 'yellow',
  waiting: 'yellow',
  unfinished: 'yellow',
  cancelled: 'dim',
};

export function statusCell(status: string): Cell {
  return [status, TONES[status] ?? 'red'];
}

/** In UTC, to the second. */
export function timeOf(date: number): string {
  return new Date(date).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** Such as `for signal "approve" until 2030-01-01T00:00:00Z`. */
export function waitOf({ waitingFor = [], wakeAt }: Pick<RunInfo, 'waitingFor' | 'wakeAt'>): string {
  const signals = waitingFor.map((name) => `"${name}"`).join(' or ');
  const parts = [signals && `for signal ${signals}`, wakeAt !== undefined && `until ${timeOf(wakeAt)}`];
  return parts.filter(Boolean).join(' ') || 'for ever';
}

/** A value or an error in one short line. */
export function brief(value: unknown): string {
  if (!isError(value)) return clipped(show(value, 2));
  const code = textOf(value, 'code');
  return clipped(`${code === undefined ? '' : `${code}: `}${summaryOf(value)}`);
}

export function clipped(text: string): string {
  return text.length > BRIEF_CHARACTERS ? `${text.slice(0, BRIEF_CHARACTERS - 1)}…` : text;
}

/** What JSON leaves unescaped and a terminal would obey becomes a \u escape, which is still the same JSON. */
export function asJson(value: unknown): string {
  return printable(JSON.stringify(value, undefined, 2), { multiline: true });
}

/** A stored value as JSON can hold it. One that contains itself is only described. */
export function jsonData(value: unknown): unknown {
  const replace = (_: string, each: unknown): unknown => {
    if (typeof each === 'bigint') return String(each);
    if (each instanceof Map || each instanceof Set) return [...each];
    return isError(each) ? { name: each.name, message: each.message, code: textOf(each, 'code') } : each;
  };
  try {
    return JSON.parse(JSON.stringify(value, replace) ?? 'null');
  } catch {
    return brief(value);
  }
}
