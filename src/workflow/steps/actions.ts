/** The steps that do one thing. */
import { show } from '../../../supervisor/base/errors.js';
import { pause, recorded } from '../../extension.js';
import { Fault } from '../errors.js';
import { LIMITS } from '../limits.js';
import { showingNested } from '../state/nested.js';
import { toData } from '../values/data.js';
import { callOptions } from './call-options.js';
import type { StepCompiler } from './step.js';

export const task: StepCompiler<'task'> = (spec, place, { library, templates, target }) => {
  const called = library.task(spec.task, place.at('task'));
  const input = templates.value(spec.input, place.at('input'));
  const store = target(spec.store, place.at('store'));
  const options = callOptions(spec);
  return async (scope) => {
    const given = await input(scope);
    // An in-process task shares references with its caller, and must not be able to change a state.
    const copy = given === undefined ? undefined : toData(given, 'input');
    const call = () => scope.ctx.run(called!, copy, options);
    if (store) scope.state.update(store, await showingNested(scope, store, call));
    else await call();
  };
};

export const agentPrompt: StepCompiler<'agent_prompt'> = (spec, place, around) => {
  const prompt = around.templates.text(spec.prompt, place.at('prompt'));
  const ask = around.library.agent(spec.id ?? 'agent_prompt', spec, place, around.templates);
  const store = around.target(spec.store, place.at('store'));
  const options = callOptions(spec);
  return async (scope) => {
    const answer = await ask(scope, await prompt(scope), options);
    if (store) scope.state.update(store, answer);
  };
};

export const stateUpdate: StepCompiler<'state_update'> = (spec, place, { templates, target }) => {
  const path = target(spec.path, place.at('path'));
  const value = templates.value(spec.value, place.at('value'));
  return async (scope) => scope.state.update(path!, await value(scope), spec.operation);
};

export const userMessage: StepCompiler<'user_message'> = (spec, place, { templates }) => {
  const message = templates.text(spec.message, place.at('message'));
  return async (scope) => {
    const { ctx } = scope;
    const data = { message: await message(scope) };
    // Or else a run would say it again after each of its waits.
    await recorded(ctx, 'user_message', data, async () => ctx.emit('workflow.message', data));
  };
};

export const wait: StepCompiler<'wait'> = (spec, place, { templates }) => {
  const given = spec.seconds;
  const expression = typeof given === 'string' && templates.expression(given, place.at('seconds'));
  return async (scope) => {
    const seconds = expression ? await expression.value(scope) : given;
    if (typeof seconds !== 'number' || seconds < 0 || seconds > LIMITS.seconds)
      throw new Fault(`"seconds" must be a number from 0 to ${LIMITS.seconds}; got ${show(seconds)}.`);
    // A sleep is known again only by its count, so a retry that takes another branch could mistake one wait for another.
    await recorded(scope.ctx, 'wait', [spec.id, seconds], () => pause(scope.ctx, seconds * 1000));
  };
};
