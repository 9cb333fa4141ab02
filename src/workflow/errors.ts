import { SupervisorError } from '../../supervisor/base/errors.js';

/** A place in a file. Lines and columns start at 1. */
export interface FilePosition {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** One thing that is wrong with a file. `ERR_INVALID_WORKFLOW` lists them in `problems`. */
export interface WorkflowProblem extends FilePosition {
  readonly message: string;
}

/** As compilers write it, so that editors and terminals make a link of it. */
export function formatPosition({ file, line, column }: FilePosition): string {
  return `${file}:${line}:${column}`;
}

/** The error for a file with at least one problem. Its own position is that of the first. */
export function invalidFile(problems: readonly WorkflowProblem[]): SupervisorError {
  const sorted = problems.toSorted((a, b) => a.line - b.line || a.column - b.column);
  const { file, line, column } = sorted[0]!;
  const message = sorted.map((problem) => `${formatPosition(problem)}: ${problem.message}`).join('\n');
  return new SupervisorError('ERR_INVALID_WORKFLOW', message, { file, line, column, problems: sorted });
}

/** Why a step cannot go on, raised by code that does not know where in the file that is. */
export class Fault extends Error {
  constructor(
    message: string,
    readonly code: 'ERR_WORKFLOW_STEP' | 'ERR_LIMIT' = 'ERR_WORKFLOW_STEP',
  ) {
    super(message);
  }
}

/** Gives a `Fault` its position. Any other error, such as a task's own, is returned as it is. */
export function locate(error: unknown, position: FilePosition, preface = ''): unknown {
  if (!(error instanceof Fault)) return error;
  const message = `${formatPosition(position)}: ${preface}${error.message}`;
  return new SupervisorError(error.code, message, { ...position });
}
