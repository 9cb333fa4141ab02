/** What `overtree runs` prints for people. */
import type { Outcome, RunInfo } from '../../index.js';
import { leftOut, table, type Line } from '../health/table.js';
import type { Excerpt } from './excerpt.js';
import { brief, clipped, statusCell, timeOf, waitOf } from './words.js';

export function runList(runs: readonly RunInfo[]): Line[] {
  return table(
    ['RUN', 'TASK', 'STATUS', 'STARTED', 'DETAIL'],
    runs.map((run) => [
      run.runId,
      run.task,
      statusCell(run.status),
      timeOf(run.startedAt),
      run.status === 'waiting' ? waitOf(run) : clipped(run.error ?? ''),
    ]),
  );
}

export function runFacts(run: RunInfo & { input: unknown; outcome: Outcome | undefined }): Line[] {
  const { outcome } = run;
  const fact = (name: string, ...cells: Line): Line => [[name.padEnd(9), 'dim'], ...cells];
  return [
    fact('Run', run.runId),
    fact('Task', run.task),
    fact('Status', statusCell(run.status), run.status === 'waiting' ? ` ${waitOf(run)}` : ''),
    fact('Started', timeOf(run.startedAt)),
    ...(run.endedAt === undefined ? [] : [fact('Ended', timeOf(run.endedAt))]),
    fact('Input', brief(run.input)),
    ...(outcome ? [fact(outcome.error ? 'Error' : 'Result', brief(outcome.error ?? outcome.value))] : []),
  ];
}

export function childTree({ children, omitted = {} }: Excerpt, indent = ''): Line[] {
  const lines = children.flatMap((child): Line[] => {
    const { kind, name, status, dueAt, summary } = child;
    const detail = dueAt === undefined ? (summary ?? '') : `until ${timeOf(dueAt)}`;
    const line: Line = [indent, [kind, 'dim'], name && ` ${name}`, '  ', statusCell(status), `  ${detail}`];
    // To say under each of them what is left out would double the length.
    const isClosed = child.status === 'ok' && child.children.length === 0;
    return [line, ...(isClosed ? [] : childTree(child, `${indent}  `))];
  });
  const counts = Object.entries(omitted);
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const rest = leftOut(total, ` (${counts.map(([status, count]) => `${count} ${status}`).join(', ')})`);
  return [...lines, ...rest.map((line) => [indent, ...line])];
}
