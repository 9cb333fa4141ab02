import { createSupervisor, defineActor, defineTask, type RunHandle, type RunStatus } from 'overtree';
import { postgresJournal, sqliteJournal } from 'overtree/journal';
import { is } from './is.js';

const onboard = defineTask({
  name: 'onboard',
  rerun: false,
  async run({ id }: { id: number }, ctx) {
    is<string>()(ctx.idempotencyKey);
    is<string>()(await ctx.step('key', async ({ idempotencyKey }) => idempotencyKey));
    await ctx.sleep('30d');
    return (await ctx.waitFor<boolean>('approval', { timeout: '1h' })) ? id : undefined;
  },
});
const tidy = defineTask({ name: 'tidy', run: () => 'tidied' });

const sup = await createSupervisor({
  journal: sqliteJournal({ path: 'runs.db', tasks: [onboard, tidy], retention: '7d' }),
});
is<RunHandle<number | undefined>>()(
  await sup.runs.start(onboard, { id: 1 }, { runId: 'a', retry: { attempts: 2 } }),
);
is<string>()(await (await sup.runs.start(tidy)).result);
is<RunStatus | undefined>()((await sup.runs.get('a'))?.status);
is<number | undefined>()(sup.health().runs?.waiting);
postgresJournal({ url: 'postgres://localhost/app', schema: 'jobs', lease: '5s' });

defineActor({
  name: 'counter',
  module: import.meta.url,
  create(_: void, ctx) {
    let count = (ctx.saved as number | undefined) ?? 0;
    return { add: () => ctx.save(++count) };
  },
});

// @ts-expect-error: the input has the task's type
await sup.runs.start(onboard, { id: 'one' });
// @ts-expect-error: a signal cannot be stored
await sup.runs.start(tidy, undefined, { signal: AbortSignal.abort() });
// @ts-expect-error: nor can a function
await sup.runs.start(tidy, undefined, { retry: { attempts: 2, on: () => true } });
// @ts-expect-error: it needs a path
sqliteJournal({ tasks: [] });
// @ts-expect-error: a timeout is counted by one timer, so it has no days
defineTask({ name: 'slow', timeout: '1d', run() {} });
