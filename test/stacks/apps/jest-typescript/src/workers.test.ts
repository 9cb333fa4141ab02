import * as overtree from 'overtree';
import * as suites from '../suites.cjs';
import * as tasks from './tasks';

const kit = { test, expect, timers: jest, ...overtree, tasks };
suites.workers(kit);
suites.fakeTimers(kit);
