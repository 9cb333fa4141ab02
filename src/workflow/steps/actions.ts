/** The steps that do one thing. */
import { toData } from '../data.js';
import { timeoutOf, type StepCompiler } from './step.js';

export const task: StepCompiler<'task'> = (spec, site, { library, templates, target }) => {
  const called = library.task(spec.task, site.at('task'));
  const input = templates.value(spec.input, site.at('input'));
  const store = target(spec.store, site.at('store'));
  return async (frame) => {
    const given = await input(frame);
    // An in-process task shares references with its caller, and must not be able to change a state.
    const copy = given === undefined ? undefined : toData(given, 'input');
    const result = await frame.ctx.run(called!, copy, timeoutOf(spec.timeout_seconds));
    if (store) frame.state.update(store, result);
  };
};

export const agentPrompt: StepCompiler<'agent_prompt'> = (spec, site, around) => {
  const prompt = around.templates.text(spec.prompt, site.at('prompt'));
  const ask = around.library.prompts.compile(spec.id ?? 'agent_prompt', spec, site, around);
  const store = around.target(spec.store, site.at('store'));
  return async (frame) => {
    const answer = await ask(frame, await prompt(frame), timeoutOf(spec.timeout_seconds));
    if (store) frame.state.update(store, answer);
  };
};

export const stateUpdate: StepCompiler<'state_update'> = (spec, site, { templates, target }) => {
  const path = target(spec.path, site.at('path'));
  const value = templates.value(spec.value, site.at('value'));
  return async (frame) => frame.state.update(path!, await value(frame), spec.operation);
};

export const userMessage: StepCompiler<'user_message'> = (spec, site, { templates }) => {
  const message = templates.text(spec.message, site.at('message'));
  return async (frame) => frame.ctx.emit('workflow.message', { message: await message(frame) });
};
