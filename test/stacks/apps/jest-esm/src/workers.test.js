import { expect, jest, test } from '@jest/globals';
import * as overtree from 'overtree';
import suites from '../suites.cjs';
import * as tasks from './tasks.js';

const kit = { test, expect, timers: jest, ...overtree, tasks };
suites.workers(kit);
suites.fakeTimers(kit);
