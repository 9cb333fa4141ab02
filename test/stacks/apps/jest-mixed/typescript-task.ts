import { defineTask } from 'overtree';
import double from './double';

export const task = defineTask({ name: 'typeScript', module: __filename, run: (n: number) => double(n) });
