import { invalidOption, list, misuse, type Rule } from '../../supervisor/base/options.js';
import { isTask } from '../extension.js';
import type { Task } from '../index.js';

/** One task may be listed twice. Two tasks with one name throw what `clash` makes of that name. */
export function tasksByName(tasks: Iterable<Task>, clash: (name: string) => Error): Map<string, Task> {
  const byName = new Map<string, Task>();
  for (const task of tasks) {
    if ((byName.get(task.name) ?? task) !== task) throw clash(task.name);
    byName.set(task.name, task);
  }
  return byName;
}

/** The rule for an array of tasks that are found by name. `expected` describes an item, and `fix` ends a clash's message. */
export function taskListRule(expected: string, fix: string): Rule<Map<string, Task>> {
  return (value, option) => {
    const tasks = Array.from(list(value, option), (task, index) => {
      if (!isTask(task)) throw invalidOption(`${option}[${index}]`, expected, task);
      return task;
    });
    return tasksByName(tasks, (name) => misuse(`Option "${option}" has two tasks named "${name}". ${fix}`));
  };
}
