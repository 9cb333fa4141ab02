import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, toError } from '../../supervisor/base/errors.js';
import { importModule, isTask } from '../extension.js';
import type { Task } from '../index.js';
import { tasksByName } from '../shared/tasks-by-name.js';
import { UsageError } from './command.js';

/** Imports a JavaScript or TypeScript file, and lists the tasks that it exports: at least one, each with its own name. */
export async function importTasks(path: string): Promise<Task[]> {
  const file = resolve(path);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`The task module ${file} is not a file.`);

  const exports = await importModule(pathToFileURL(file).href).catch((cause: unknown) => {
    throw new Error(`The task module ${file} would not load: ${messageOf(toError(cause))}`, { cause });
  });
  // The exports of a CommonJS module arrive under `default`.
  const values = [exports, Object(exports.default) as typeof exports].flatMap((from) => Object.values(from));
  const clash = (name: string): Error =>
    new Error(`${file} exports more than one task named "${name}". Rename one.`);
  const tasks = [...tasksByName(values.filter(isTask), clash).values()];
  if (tasks.length === 0)
    throw new Error(`${file} exports no task. Export the results of defineTask() from it.`);
  return tasks;
}
