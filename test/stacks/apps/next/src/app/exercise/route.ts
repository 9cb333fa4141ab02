import { supervisor } from '@/supervisor';
import * as tasks from '@/tasks';
import { exercise } from '../../../exercise.cjs';

export async function POST() {
  return new Response(await exercise(await supervisor(), tasks));
}
