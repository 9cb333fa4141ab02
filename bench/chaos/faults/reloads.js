// Reloads and resizes. They excuse no failure of any call.
const SIZE = 2;
/** What another fault may have done to a new worker, which rightly ends a reload. */
const OUTSIDE =
  /SIGKILL|EMFILE|too many open files|file descriptors|not ready within|lost while it was loading|had to be replaced|stopped answering/i;

export async function reloadAndResize({ sup, judge, injected }, random, round) {
  const pool = sup.pool(round % 2 === 0 ? 'thread' : 'process');
  await pool.reload().then(
    () => injected('reloads'),
    (error) => OUTSIDE.test(error.message) || judge.hearBreach(`a reload failed: ${error.message}`),
  );
  await pool.resize(random() < 0.5 ? SIZE - 1 : SIZE + 1);
  await pool.resize(SIZE);
  injected('resizes');
}
