const { createSupervisor } = require('overtree');
const { exercise } = require('../exercise.cjs');
const tasks = require('./tasks');

createSupervisor({ logger: false }).then(async (sup) => console.log(await exercise(sup, tasks)));
