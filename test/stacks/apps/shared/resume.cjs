// What every application with a journal does: one supervisor begins a run, and another finishes it from the record.
exports.resume = async ({ createSupervisor, defineTask }, openJournal, price) => {
  let steps = 0;
  let reached;
  const halfway = new Promise((resolve) => (reached = resolve));
  const quote = defineTask({
    name: 'quote',
    isolation: 'inline',
    async run(amount, ctx) {
      const { total, pid } = await ctx.run(price, amount, { isolation: 'process' });
      await ctx.step('count', () => ++steps);
      reached(pid);
      return { total, pid, answer: await ctx.waitFor('answer') };
    },
  });
  const start = () => createSupervisor({ logger: false, journal: openJournal([quote]) });

  const first = await start();
  const { id, result } = await first.runs.start(quote, 10);
  const firstPid = await Promise.race([halfway, result]).finally(() => first.stop());

  const second = await start();
  try {
    const run = await second.runs.get(id);
    await run.signal('answer', 'accepted');
    const { total, pid, answer } = await run.result;
    return `${total} ${pid === firstPid ? 'from the record' : 'worked out again'}, ${steps} step, ${answer}`;
  } finally {
    await second.stop();
  }
};

exports.RESUMED = '20 from the record, 1 step, accepted';
