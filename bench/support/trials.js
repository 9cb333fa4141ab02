/** Each is a function of work.js. The task is to fail, unless it `succeeds`. */
export const FAULTS = {
  spin: { title: 'Endless loop', timeout: 1000 },
  blockNatively: { title: 'Blocking native call', timeout: 1000 },
  exit: { title: '`process.exit`' },
  abort: { title: 'Native crash' },
  growMap: { title: 'Growing `Map`' },
  hoardBuffers: { title: 'Growing `Buffer`s' },
  leaveTimer: { title: "A finished task's timer throws", succeeds: true },
};
