import * as overtree from 'overtree';
import { expect, test, vi } from 'vitest';
import suites from '../suites.cjs';
import * as tasks from './tasks';

vi.mock('./rates', () => ({ rate: () => 7 }));

suites.mocks({ test, expect, ...overtree, tasks, file: new URL('./plain.ts', import.meta.url) });
