const overtree = require('overtree');
const suites = require('../suites.cjs');
const tasks = require('./tasks');

jest.mock('./rates', () => ({ rate: () => 7 }));

suites.mocks({ test, expect, ...overtree, tasks, file: require.resolve('./tasks') });
