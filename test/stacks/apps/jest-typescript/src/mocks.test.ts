import * as overtree from 'overtree';
import * as suites from '../suites.cjs';
import * as tasks from './tasks';

jest.mock('./rates', () => ({ rate: () => 7 }));

suites.mocks({ test, expect, ...overtree, tasks, file: require.resolve('./tasks') });
