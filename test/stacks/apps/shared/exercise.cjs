/** The status of a call that spins, and whether its stack leads to the loop. A busy machine may keep the answer back. */
async function overrun(sup, spin, tries = 10) {
  const { status, error } = await sup.spawn(spin).outcome;
  if (!error.taskStack) return tries > 1 ? overrun(sup, spin, tries - 1) : error.message;
  const [, file, line] = /(?:file:\/\/)?(\/[^\n]*):(\d+):\d+\)?$/m.exec(error.taskStack);
  const lines = process.getBuiltinModule('node:fs').readFileSync(decodeURI(file), 'utf8').split('\n');
  return /for ?\(; ?; ?\)/.test(lines[line - 1]) ? `${status} in its loop` : error.message;
}

// What every application does: a task on a thread, one in a process, a timeout that kills and says where, and a stop.
exports.exercise = async (sup, { price, spin }) => {
  const results = [];
  for (const isolation of ['thread', 'process']) {
    const { total, pid, isMainThread } = await sup.run(price, 10, { isolation });
    results.push(`${total} ${pid !== process.pid ? 'in a process' : isMainThread ? 'here' : 'on a thread'}`);
  }
  results.push(await overrun(sup, spin));
  await sup.stop();
  return [...results, sup.health().state].join(', ');
};

exports.EXPECTED = '20 on a thread, 20 in a process, timeout in its loop, stopped';
