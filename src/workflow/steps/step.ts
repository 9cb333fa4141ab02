import type { AgentResult } from '../../agents/index.js';
import type { CallOptions, Task, TaskContext } from '../../index.js';
import type { ExpressionScope } from '../expressions/expression.js';
import type { Templates } from '../expressions/template.js';
import type { AgentSpec, StepList, StepSpecs } from '../file/format.js';
import type { FileLocation } from '../file/location.js';
import type { Path } from '../state/path.js';
import type { Fields } from '../values/data.js';
import type { Inputs } from '../values/inputs.js';
import type { State } from '../state/state.js';

/** What a step runs in: one run of the workflow, or one item. */
export interface StepScope extends ExpressionScope {
  readonly state: State;
}

export type Step = (scope: StepScope) => Promise<void>;

/** What a `parallel_foreach` runs for each item. */
export interface SubAgentTask {
  readonly name: string;
  readonly inputs: Inputs;
  run(inputs: Fields, ctx: TaskContext): Promise<Fields>;
}

/** What is kept of an agent's result: nothing that differs between two runs with the same answer. */
type Answer = Pick<AgentResult, 'text' | 'outputs'>;

export type Ask = (scope: StepScope, query: string, options: CallOptions) => Promise<Answer>;

/** What the whole file shares while it is compiled. A lookup that finds nothing has reported that. */
export interface Library {
  task(name: string, place: FileLocation): Task<unknown> | undefined;
  subAgentTask(name: string, place: FileLocation): SubAgentTask | undefined;
  /** Defines an agent, and gives the way to ask it. */
  agent(name: string, spec: AgentSpec, place: FileLocation, templates: Templates): Ask;
}

/** What a step is compiled with. */
export interface Surroundings {
  readonly library: Library;
  readonly templates: Templates;
  /** Compiles nested steps. `loop` names the fields of `loop`, if they are the body of one. */
  readonly steps: (specs: StepList | undefined, place: FileLocation, loop?: readonly string[]) => Step;
  /** Reads a path that a step writes to. */
  readonly target: (path: string | undefined, place: FileLocation) => Path | undefined;
}

/** Checks one step and makes it runnable. After a problem has been reported, what it returns is never run. */
export type StepCompiler<Type extends keyof StepSpecs> = (
  spec: StepSpecs[Type] & { id?: string },
  place: FileLocation,
  around: Surroundings,
) => Step;

export function timeoutOf(seconds: number | undefined): { timeout?: number } {
  return seconds === undefined ? {} : { timeout: seconds * 1000 };
}
