import { createSupervisor, defineTask } from 'overtree';
import { sqliteJournal } from 'overtree/journal';
import { resume } from '../resume.cjs';
import { price } from './tasks';

void resume(
  { createSupervisor, defineTask },
  (tasks) => sqliteJournal({ path: 'runs.db', tasks }),
  price,
).then(console.log);
