/** Kills a process worker and its subprocesses. `leaderAlive`: Windows can find them only through a living parent. */
export function killGroup(pid: number, leaderAlive = true): void {
  try {
    if (process.platform !== 'win32') process.kill(-pid, 'SIGKILL');
    else if (leaderAlive)
      process
        .getBuiltinModule('node:child_process')
        .spawnSync('taskkill', ['/pid', String(pid), '/t', '/f'], { windowsHide: true });
  } catch {
    // They have all gone already.
  }
}
