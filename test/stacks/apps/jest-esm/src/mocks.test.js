import { expect, jest, test } from '@jest/globals';
import * as overtree from 'overtree';
import suites from '../suites.cjs';

jest.unstable_mockModule('./rates.js', () => ({ rate: () => 7 }));

const tasks = await import('./tasks.js');
suites.mocks({ test, expect, ...overtree, tasks, file: new URL('tasks.js', import.meta.url) });
