import { annotate } from '../../extension.js';
import { formatPosition, locate } from '../errors.js';
import type { StepList, StepSpecs } from '../file/format.js';
import type { Site } from '../file/site.js';
import { pace } from '../pace.js';
import { agentPrompt, stateUpdate, task, userMessage } from './actions.js';
import { conditional, foreach, whileLoop } from './control.js';
import { parallelForeach } from './parallel-foreach.js';
import type { Step, StepCompiler, Surroundings } from './step.js';

const COMPILERS: { [Type in keyof StepSpecs]: StepCompiler<Type> } = {
  task,
  parallel_foreach: parallelForeach,
  agent_prompt: agentPrompt,
  state_update: stateUpdate,
  conditional,
  foreach,
  while_loop: whileLoop,
  user_message: userMessage,
};

/** Compiles a list of steps into one. */
export function compileSteps(specs: StepList, site: Site, given: Omit<Surroundings, 'steps'>): Step {
  const around: Surroundings = {
    ...given,
    steps: (nested = [], at, loop) =>
      compileSteps(nested, at, loop ? { ...given, templates: given.templates.with({ loop }) } : given),
  };
  const steps = specs.flatMap((spec, index) => {
    const at = site.at(index);
    return spec
      ? [located((COMPILERS[spec.type] as StepCompiler<never>)(spec as never, at, around), at)]
      : [];
  });
  // Even an empty loop has to hear of a cancel.
  if (steps.length === 0) return located(async () => {}, site);
  return async (frame) => {
    for (const step of steps) await step(frame);
  };
}

/** Makes a step give way to the event loop and to a cancel, and has its failure say where it is. */
export function located(step: Step, { position }: Site): Step {
  const whereabouts = { step: formatPosition(position) };
  return async (frame) => {
    await pace();
    frame.ctx.throwIfCancelled();
    annotate(frame.ctx, whereabouts);
    try {
      await step(frame);
    } catch (error) {
      throw locate(error, position);
    }
  };
}

/** The paths that these steps, and those nested in them, write to. */
export function targetsOf(specs: StepList = []): string[] {
  return specs.flatMap((spec) => {
    const { store, path, then, else: otherwise, steps } = (spec ?? {}) as AnyStep;
    return [
      ...[store ?? path ?? []].flat(),
      ...[then, otherwise, steps].flatMap((nested) => targetsOf(nested)),
    ];
  });
}

type AnyStep = Partial<Record<'store' | 'path', string> & Record<'then' | 'else' | 'steps', StepList>>;
