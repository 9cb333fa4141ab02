import { expect, test } from '@jest/globals';
import * as overtree from 'overtree';
import { sqliteJournal } from 'overtree/journal';
import suites from '../suites.cjs';
import * as tasks from './tasks.js';

suites.journal({ test, expect, overtree, sqliteJournal, tasks });
