import { createSupervisor, defineTask, importTask } from 'overtree';
import { remoteAgent } from 'overtree/a2a';
import { defineAgent, openaiCompatible } from 'overtree/agents';
import { z } from 'zod';

const breaker = { failures: 3, period: '1m', cooldown: '10s' } as const;
const report = defineTask({
  name: 'report',
  key: (input) => input.tenant,
  dedupe: (input) => input.month,
  limit: { concurrency: 8, rate: '100/s' },
  perKey: { concurrency: 2, rate: { limit: 5, period: '10s' }, maxQueue: 100, breaker },
  sticky: true,
  run: (input: { tenant: string; month?: number }) => input.tenant.length,
});

defineTask({
  name: 'parsed',
  input: z.object({ tenant: z.string().default('none') }),
  // @ts-expect-error A key function sees the input before its schema does.
  key: (input) => input.tenant.toLowerCase(),
  run: (input) => input.tenant,
});

defineTask({
  name: 'withContext',
  run: (input: { tenant: string }, ctx) => input.tenant.length + ctx.attempt,
  key: (input) => input.tenant,
});

const run = (input: { id: string }) => input.id;
// @ts-expect-error The input has no such field.
defineTask({ name: 'a', run, dedupe: (input) => input.hash });
// @ts-expect-error A key is a string or a number.
defineTask({ name: 'a', run, key: (input) => input });
// @ts-expect-error There is no such unit.
defineTask({ name: 'a', run, limit: { rate: '10/d' } });
// @ts-expect-error Only a key has a queue of its own.
defineTask({ name: 'a', run, limit: { maxQueue: 1 } });

importTask<{ id: string }>('./a.js', { key: (input) => input.id, perKey: { rate: '1/m' } });
const model = openaiCompatible({ baseURL: 'http://127.0.0.1', model: 'any' });
defineAgent({ name: 'a', model, key: (input) => input.session, dedupe: (input) => input.query });
remoteAgent({
  name: 'a',
  description: 'A',
  url: 'http://127.0.0.1',
  key: (input) => input.session,
  limit: { rate: '1/h' },
});

await using sup = await createSupervisor();
(await sup.run(report, { tenant: 'a' }, { key: 7 })) satisfies number;
// @ts-expect-error Limits belong to the task.
await sup.run(report, { tenant: 'a' }, { limit: { concurrency: 1 } });
