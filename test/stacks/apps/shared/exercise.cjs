// What every application does: a task on a thread, one in a process, a timeout that kills, and a stop.
exports.exercise = async (sup, { price, spin }) => {
  const results = [];
  for (const isolation of ['thread', 'process']) {
    const { total, pid, isMainThread } = await sup.run(price, 10, { isolation });
    results.push(`${total} ${pid !== process.pid ? 'in a process' : isMainThread ? 'here' : 'on a thread'}`);
  }
  results.push((await sup.spawn(spin).outcome).status);
  await sup.stop();
  return [...results, sup.health().state].join(', ');
};

exports.EXPECTED = '20 on a thread, 20 in a process, timeout, stopped';
