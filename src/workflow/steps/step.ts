import type { Task } from '../../index.js';
import type { WorkflowBody } from '../body.js';
import type { ExpressionScope } from '../expressions/expression.js';
import type { Templates } from '../expressions/template.js';
import type { StepList, StepSpecs } from '../file/format.js';
import type { Place } from '../file/place.js';
import type { Path } from '../state/path.js';
import type { Prompts } from './prompts.js';
import type { State } from '../state/state.js';

/** What a step runs in: one run of the workflow, or one item. */
export interface StepScope extends ExpressionScope {
  readonly state: State;
}

export type Step = (scope: StepScope) => Promise<void>;

/** What the whole file shares while it is compiled. A lookup that finds nothing has reported that. */
export interface Library {
  task(name: string, place: Place): Task<unknown> | undefined;
  subAgentTask(name: string, place: Place): WorkflowBody | undefined;
  readonly prompts: Prompts;
}

/** What a step is compiled with. */
export interface Surroundings {
  readonly library: Library;
  readonly templates: Templates;
  /** Compiles nested steps. `loop` names the fields of `loop`, if they are the body of one. */
  readonly steps: (specs: StepList | undefined, place: Place, loop?: readonly string[]) => Step;
  /** Reads a path that a step writes to. */
  readonly target: (path: string | undefined, place: Place) => Path | undefined;
}

/** Checks one step and makes it runnable. After a problem has been reported, what it returns is never run. */
export type StepCompiler<Type extends keyof StepSpecs> = (
  spec: StepSpecs[Type] & { id?: string },
  place: Place,
  around: Surroundings,
) => Step;

export function timeoutOf(seconds: number | undefined): { timeout?: number } {
  return seconds === undefined ? {} : { timeout: seconds * 1000 };
}
