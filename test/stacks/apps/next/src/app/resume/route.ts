import { createSupervisor, defineTask } from 'overtree';
import { sqliteJournal } from 'overtree/journal';
import { price } from '@/tasks';
import { resume } from '../../../resume.cjs';

export async function POST() {
  return new Response(
    await resume(
      { createSupervisor, defineTask },
      (tasks) => sqliteJournal({ path: 'runs.db', tasks }),
      price,
    ),
  );
}
