const overtree = require('overtree');
const { sqliteJournal } = require('overtree/journal');
const suites = require('../suites.cjs');
const tasks = require('./tasks');

suites.journal({ test, expect, overtree, sqliteJournal, tasks });
