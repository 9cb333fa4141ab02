const overtree = require('overtree');
const suites = require('../suites.cjs');
const tasks = require('./tasks');

const kit = { test, expect, timers: jest, ...overtree, tasks };
suites.workers(kit);
suites.fakeTimers(kit);
