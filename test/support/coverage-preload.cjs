// Loaded into every thread and process of a coverage run, and of no other. Node itself writes coverage when a
// process exits and when a thread ends, even by terminate(). This covers the two cases in which it does not.
const { ChildProcess } = require('node:child_process');
const { renameSync, writeFileSync } = require('node:fs');
const { Session } = require('node:inspector');
const { syncBuiltinESMExports } = require('node:module');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const threads = require('node:worker_threads');

const SAVE_EVERY_MS = 50;
const DIST = pathToFileURL(join(__dirname, '../../dist/')).href;
const PRELOAD = `--require ${JSON.stringify(__filename)}`;
const { NODE_V8_COVERAGE } = process.env;

function measured(env) {
  const { NODE_OPTIONS = '' } = env;
  const options = NODE_OPTIONS.includes(PRELOAD) ? NODE_OPTIONS : `${PRELOAD} ${NODE_OPTIONS}`.trim();
  return { ...env, NODE_V8_COVERAGE, NODE_OPTIONS: options };
}

/** A thread or process with an environment of its own, such as the watchdog, would not be measured at all. */
function reachOwnEnvironments() {
  threads.Worker = class Worker extends threads.Worker {
    constructor(file, options) {
      const env = options?.env;
      super(file, env && env !== threads.SHARE_ENV ? { ...options, env: measured(env) } : options);
    }
  };
  syncBuiltinESMExports();

  const { spawn } = ChildProcess.prototype;
  ChildProcess.prototype.spawn = function (options) {
    const env = measured(Object.fromEntries(options.envPairs.map((pair) => pair.split(/=(.*)/s, 2))));
    return spawn.call(this, { ...options, envPairs: Object.entries(env).map((entry) => entry.join('=')) });
  };
}

/**
 * A process that a signal kills writes nothing, nor do its threads. Taking the counts resets them, so each file
 * holds what ran since the last. v8.takeCoverage() would do, but writes all of Node and every source map each time.
 */
function saveAheadOfKills() {
  const session = new Session();
  session.connect();
  session.post('Profiler.enable');
  session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });

  const prefix = join(NODE_V8_COVERAGE, `early-${process.pid}-${threads.threadId}-${Date.now()}`);
  let saved = 0;
  const save = () =>
    session.post('Profiler.takePreciseCoverage', (error, coverage) => {
      if (error) throw error;
      const result = coverage.result.filter(({ url }) => url.startsWith(DIST));
      if (result.length === 0) return;
      writeFileSync(prefix, JSON.stringify({ result }));
      renameSync(prefix, `${prefix}-${saved++}.json`);
    });
  setInterval(save, SAVE_EVERY_MS).unref();

  const { kill } = process;
  process.kill = (pid, signal) => {
    if (Math.abs(pid) === process.pid) save();
    return kill.call(process, pid, signal);
  };
}

// A test file's own process ends normally, and is spared the pauses. Its threads inherit the answer.
if (threads.isMainThread) threads.setEnvironmentData(__filename, !process.argv[1]?.endsWith('.test.js'));

if (NODE_V8_COVERAGE) {
  reachOwnEnvironments();
  if (threads.getEnvironmentData(__filename)) saveAheadOfKills();
}
