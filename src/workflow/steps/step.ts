import type { Task } from '../../index.js';
import type { Body } from '../body.js';
import type { Scope } from '../expressions/expression.js';
import type { Templates } from '../expressions/template.js';
import type { StepList, StepSpecs } from '../file/format.js';
import type { Site } from '../file/site.js';
import type { Path } from '../path.js';
import type { Prompts } from '../prompts.js';
import type { State } from '../state.js';

/** What a step runs in: one run of the workflow, or one item. */
export interface Frame extends Scope {
  readonly state: State;
}

export type Step = (frame: Frame) => Promise<void>;

/** What the whole file shares while it is compiled. A lookup that finds nothing has reported that. */
export interface Library {
  task(name: string, site: Site): Task<unknown> | undefined;
  subAgentTask(name: string, site: Site): Body | undefined;
  readonly prompts: Prompts;
}

/** What a step is compiled with. */
export interface Surroundings {
  readonly library: Library;
  readonly templates: Templates;
  /** Compiles nested steps. `loop` names the fields of `loop`, if they are the body of one. */
  readonly steps: (specs: StepList | undefined, site: Site, loop?: readonly string[]) => Step;
  /** Reads a path that a step writes to. */
  readonly target: (path: string | undefined, site: Site) => Path | undefined;
}

/** Checks one step and makes it runnable. After a problem has been reported, what it returns is never run. */
export type StepCompiler<Type extends keyof StepSpecs> = (
  spec: StepSpecs[Type] & { id?: string },
  site: Site,
  around: Surroundings,
) => Step;

export function timeoutOf(seconds: number | undefined): { timeout?: number } {
  return seconds === undefined ? {} : { timeout: seconds * 1000 };
}
