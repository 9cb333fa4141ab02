import { now } from '../../supervisor/base/clock.js';

/** Writes a line to the log of a pool or a node. */
export type Report = (level: 'info' | 'warn', message: string) => void;

const MINUTE_MS = 60_000;

/** For what can happen once for each job or letter. It passes on only `most` lines a minute. */
export function limited(report: Report, most = 10): Report {
  let began = -Infinity;
  let lines = 0;
  return (level, message) => {
    if (now() - began > MINUTE_MS) [began, lines] = [now(), 0];
    if (++lines <= most) report(level, message);
  };
}
