import { anything } from '../../supervisor/base/options.js';
import { TASK_POLICY_RULES } from '../extension.js';

/** Rules that let `keys` and every option of a task's policy through, for `defineTask` to check. */
export function passedToTask(...keys: string[]): object {
  return Object.fromEntries([...keys, ...Object.keys(TASK_POLICY_RULES)].map((key) => [key, anything]));
}
