const { defineTask } = require('overtree');
const double = require('./double').default;

exports.task = defineTask({ name: 'commonJs', module: __filename, run: double });
