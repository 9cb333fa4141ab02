/** What a worker is doing, as lines of text. */
import type { WorkerStack } from '../../monitor/contract.js';
import type { Line, Tone } from './table.js';
import { time } from './view.js';

export type StackReport = { readonly worker: string } & (WorkerStack | { readonly error: string });

const ACTIVITIES: Record<WorkerStack['activity'], [text: string, tone: Tone]> = {
  computing: ['computing', 'cyan'],
  waiting: ['waiting, with its event loop idle', 'green'],
  native: ['not answering', 'yellow'],
};

export function stackLines(report: StackReport): Line[] {
  if ('error' in report) return [[[report.worker, 'bold'], ' could not be asked: ', [report.error, 'red']]];
  const { worker, activity, reason, stack, tasks } = report;
  // A later release may know of another activity.
  const doing = Object.hasOwn(ACTIVITIES, activity) ? ACTIVITIES[activity] : activity;
  return [
    [[worker, 'bold'], ' is ', doing, reason ? `: ${reason}` : ''],
    ...tasks.map(({ id, name, runningMs, about }): Line => [
      `  Task "${name}" has run for ${time(runningMs)}`,
      [` (${id})`, 'dim'],
      about === undefined ? '' : `: ${String(about).replace(/\n */g, ' ')}`,
    ]),
    ...(stack ? stack.split('\n').map((frame): Line => [`    ${frame.trim()}`]) : []),
  ];
}
