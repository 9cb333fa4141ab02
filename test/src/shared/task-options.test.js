import t from 'tap';
import { defineTask } from 'overtree';
import { remoteAgent } from 'overtree/a2a';
import { defineAgent } from 'overtree/agents';
import { TASK_POLICY_RULES } from '#dist/src/extension.js';

const model = { specificationVersion: 'v3', provider: 'none', modelId: 'none', doStream() {} };
const DEFINERS = {
  defineAgent: (options) => defineAgent({ name: 'a', model, ...options }),
  remoteAgent: (options) => remoteAgent({ name: 'a', description: 'A', url: 'http://127.0.0.1', ...options }),
};

function complaint(define, options) {
  try {
    define(options);
  } catch (error) {
    return error.message;
  }
}

for (const [name, define] of Object.entries(DEFINERS)) {
  t.test(`${name}() hands every option of a task's policy to defineTask()`, async (t) => {
    for (const key of Object.keys(TASK_POLICY_RULES)) {
      const options = { [key]: Symbol('wrong') };
      const expected = complaint(defineTask, { name: 'a', run() {}, ...options });
      t.match(expected, `Option "${key}" must`);
      t.equal(complaint(define, options), expected);
    }
    t.match(complaint(define, { priorty: 1 }), 'Unknown option "priorty". Did you mean "priority"?');
  });
}
