import * as overtree from 'overtree';
import { expect, test, vi } from 'vitest';
import suites from '../suites.cjs';
import * as tasks from './tasks';

const kit = { test, expect, timers: vi, ...overtree, tasks };
suites.workers(kit);
suites.fakeTimers(kit);
