import { defineTask } from 'overtree';
import { sign } from '../ledger.js';

/** Every program of a run has this variable. Its value is the host's pid, a slash, and the program's owner. */
export const TAG = 'OVERTREE_CHAOS_PROGRAM';
/** Starts one descendant in its session, and one that has neither that nor a parent. */
export const DESCENDANTS = 'sleep 600 & (setsid sleep 600 &);';

const DEEDS = {
  exec: async (run, id) => Number((await run(`echo ${id + 1}`)).stdout),
  execFail: (run) => run('exit 9'),
  execHang: (run) => run('wait'),
  async execExit(run) {
    run('wait').catch(() => {});
    // Programs start in order, so the first is running by the time that this one has ended.
    await run('true');
    process.exit(7);
  },
};

export const programDeed = defineTask({
  name: 'programDeed',
  module: import.meta.url,
  run({ id, does }, ctx) {
    sign(id);
    const env = { [TAG]: `${ctx.metadata.host}/${ctx.metadata.owner}/` };
    return DEEDS[does]((script) => ctx.exec('sh', ['-c', `${DESCENDANTS} ${script}`], { env }), id);
  },
});
