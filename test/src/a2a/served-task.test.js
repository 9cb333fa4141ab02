import assert from 'node:assert/strict';
import { Message, TaskState } from '@a2a-js/sdk';
import fc from 'fast-check';
import t from 'tap';
import { ServedTask } from '#dist/src/a2a/server/served-task.js';
import { artifactsOf } from '../../fixtures/a2a/sdk-client.js';

const { TASK_STATE_COMPLETED, TASK_STATE_CANCELED } = TaskState;

const piece = fc.string({ minLength: 1, maxLength: 3 });
const step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ write: piece }) },
  { weight: 6, arbitrary: fc.constant({ pause: true }) },
  { weight: 3, arbitrary: fc.record({ lag: fc.nat(20) }) },
  fc.constant({ begin: true }),
  fc.record({ end: fc.constant({ state: TASK_STATE_CANCELED, why: 'Stop' }) }),
);

/** What a client makes of a stream, if it waits `lag` microtasks after each event. */
async function follow(task, lag) {
  const view = {};
  for await (const { payload } of task.watch(new AbortController().signal)) {
    const { status = view.status, artifact, append } = payload.value;
    view.status = status;
    view.artifacts ??= artifactsOf(payload.value);
    if (artifact) {
      const { value } = artifact.parts[0].content;
      view.artifacts[artifact.name] = append ? view.artifacts[artifact.name] + value : value;
    }
    for (let i = 0; i < lag; i++) await null;
  }
  return view;
}

t.test('whenever a stream begins and however slowly it is read, it adds up to the stored task', async (t) => {
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 40, size: 'max' }),
    piece,
    async (steps, text) => {
      const task = new ServedTask(Message.fromJSON({ messageId: 'm' }));
      const views = [follow(task, 0)];
      let cancelled;
      for (const { write, lag, begin, end } of steps) {
        if (write) task.write(write);
        else if (begin) task.begin();
        else if (end) cancelled ??= (task.end(end), task.snapshot());
        else if (lag !== undefined) views.push(follow(task, lag));
        else for (let i = 0; i < 8; i++) await null;
      }
      task.end({ state: TASK_STATE_COMPLETED, text, outputs: '{"n":1}' });
      const stored = task.snapshot();
      if (cancelled) assert.deepEqual(stored, cancelled);
      else assert.deepEqual(artifactsOf(stored), { answer: text, outputs: { n: 1 } });
      for (const view of await Promise.all(views))
        assert.deepEqual(view, { status: stored.status, artifacts: artifactsOf(stored) });
    },
  );
  await t.resolves(fc.assert(property, { seed: 7, numRuns: 500 }));
});
