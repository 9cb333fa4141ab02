import * as overtree from 'overtree';
import { sqliteJournal } from 'overtree/journal';
import { expect, test } from 'vitest';
import suites from '../suites.cjs';
import * as tasks from './tasks';

suites.journal({ test, expect, overtree, sqliteJournal, tasks });
