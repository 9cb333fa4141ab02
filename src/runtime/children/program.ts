import { types } from 'node:util';
import { sleep } from '../../../supervisor/base/clock.js';
import { deferred } from '../../../supervisor/base/deferred.js';
import { formatDuration, positiveDuration } from '../../../supervisor/base/duration.js';
import { misuse, rule, type Parsed } from '../../../supervisor/base/options.js';
import { settlesWithin } from '../../../supervisor/base/wait.js';
import type { Incarnation, LeafKind, Site } from '../../../supervisor/spec.js';
import { argsRule, COMMAND_RULES, commandOf, fileRule } from '../../../workers/programs/command.js';
import { notReady, programFailed, TAIL } from '../../../workers/programs/errors.js';
import { Program } from '../../../workers/programs/program.js';
import type { Logs } from '../observe/logs.js';
import { readLines } from '../programs/lines.js';

type Probe = (context: { readonly signal: AbortSignal }) => unknown;

/** Text to be seen in a line of output, or a probe. A probe that gives `false` is asked again; one that throws fails the start. */
export type Ready = string | RegExp | Probe;

const READY_TIMEOUT = 30_000;
const PROBE_MS = 50;
/** Whoever has had to kill a program is out of time, and cannot wait for a slow logger. */
const LAST_LINES_MS = 250;

const RULES = {
  ...COMMAND_RULES,
  command: fileRule,
  args: argsRule,
  ready: rule<Ready>('text within one line, a RegExp or a function', (value) =>
    typeof value === 'string' ? /^.+$/.test(value) : typeof value === 'function' || types.isRegExp(value),
  ),
  readyTimeout: positiveDuration,
};

type Spec = Parsed<typeof RULES> & { readonly command: string };

/**
 * `{ command, args?, cwd?, env?, ready? }`: it has started when it is `ready`, and exits when the program does.
 *
 * @param awaitAtStop Has the supervisor's stop wait for something that the tree may have left behind.
 */
export function programChild(
  logs: Pick<Logs, 'write'>,
  awaitAtStop: (gone: Promise<unknown>) => void,
): LeafKind {
  async function launch(spec: Spec, site: Site): Promise<Incarnation> {
    const { command, args = [], ready, readyTimeout = READY_TIMEOUT } = spec;
    const program = await Program.start(commandOf(command, args, spec), undefined, site.signal);
    const readiness = deferred();
    let awaited = typeof ready === 'function' ? undefined : ready;
    let stderr = '';

    const impatience = new AbortController();
    const logged = (['stdout', 'stderr'] as const).map(async (stream) => {
      const fields = { path: site.path, stream };
      const level = stream === 'stdout' ? 'info' : 'warn';
      const hear = (message: string, truncated: boolean): void => {
        logs.write({ level, message, fields: { ...fields, ...(truncated && { truncated }) } });
        if (stream === 'stderr') stderr = `${stderr} ${message}`.slice(-2 * TAIL);
        if (awaited === undefined || !matches(message, awaited)) return;
        awaited = undefined;
        readiness.resolve();
      };
      if (await readLines(program[stream], hear, program, impatience.signal)) return;
      logs.write({
        level: 'warn',
        fields,
        message: 'The program was killed, and its last lines are dropped.',
      });
    });
    const ended = Promise.all([program.ended, ...logged]).then(([exit]) => exit);
    const kill = async (): Promise<void> => {
      program.kill();
      if (!(await settlesWithin(ended, LAST_LINES_MS))) impatience.abort();
      await ended;
    };
    const interrupt = (): void => awaitAtStop(kill());
    if (site.signal.aborted) interrupt();
    else site.signal.addEventListener('abort', interrupt);

    if (ready !== undefined) {
      const waiting = new AbortController();
      if (typeof ready === 'function') probe(ready, waiting.signal).then(readiness.resolve, readiness.reject);
      void ended.then((exit) =>
        readiness.reject(programFailed(command, exit, stderr, ' before it was ready')),
      );
      try {
        if (!(await settlesWithin(readiness.promise, readyTimeout)))
          throw notReady(command, formatDuration(readyTimeout), stderr);
        await readiness.promise;
      } catch (error) {
        waiting.abort(error);
        await kill();
        throw error;
      }
    }

    void ended.then((exit) =>
      site.exit(
        'exitCode' in exit && exit.exitCode === 0
          ? { kind: 'clean' }
          : { kind: 'crashed', error: programFailed(command, exit, stderr) },
      ),
    );
    return {
      pid: program.pid,
      async stop() {
        program.terminate();
        await ended;
      },
      kill,
    };
  }

  return {
    kind: 'program',
    marker: 'command',
    rules: RULES,
    prepare(options) {
      const spec = options as Spec;
      if (spec.readyTimeout !== undefined && spec.ready === undefined)
        throw misuse(`Child "${options.id as string}" has a "readyTimeout", but no "ready" to wait for.`);
      return (site) => launch(spec, site);
    },
  };
}

/** `search` keeps no state in a global RegExp, as `test` would. */
function matches(line: string, sign: string | RegExp): boolean {
  // A line has lost the spaces at its end.
  return typeof sign === 'string'
    ? line.includes(sign) || line.endsWith(sign.trimEnd())
    : line.search(sign) >= 0;
}

async function probe(ready: Probe, signal: AbortSignal): Promise<void> {
  while ((await ready({ signal })) === false) await sleep(PROBE_MS, signal);
}
