import type { ChildProcess } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { ignore } from '../../../supervisor/base/deferred.js';
import { needDescriptors } from '../../../supervisor/base/descriptors.js';
import { realTimer, runFakeTicks, soon } from '../../../supervisor/base/timers.js';
import type { Death } from '../../task/errors.js';
import { killGroup } from '../../programs/process-group.js';
import { OUTLETS, type Brake } from '../../util/outlet.js';
import { ownFile } from '../../util/own-files.js';
import { FrameReader } from '../../wire/frame-reader.js';
import { FrameWriter, type Sink } from '../../wire/frame-writer.js';
import { Lookout } from '../../wire/lookout.js';
import { readFrames } from '../../wire/pipe.js';
import type { InspectorReply, Sighting } from '../../wire/sighting.js';
import { collectAtExit } from './coverage.js';
import { ownNode, processEnv, withoutHostFlags } from './flags.js';
import type { InspectorSession, Link, LinkListener, LinkSettings } from './link.js';

/** A subprocess that has left the group can hold its standard streams open for ever. */
const OUTPUT_WAIT_MS = 100;
/** Node says so if it exits while its inspector has a session. It does not wait for ours. */
const EXIT_NOTICE = Buffer.from('Waiting for the debugger to disconnect...\n');
const STDERR_KEPT = 16_384;
/** Node prints the line of code that threw before the error itself, and that may well have "Error" in it too. */
const LAST_WORDS = /^(\[?\w*Error( \[\w+\])?(:| in )|.*(bad option|not allowed in)).*$/m;

/**
 * A child process that leads a process group of its own. It has four pipes besides the standard ones:
 * frames down, frames up, and lines of text to and from its watchdog thread. See `Pipe`.
 */
export class ProcessLink implements Link {
  readonly writer: FrameWriter;
  /** The event loop reads the pipe as it turns. */
  readonly lookout = new Lookout(ignore);
  readonly pid: number | undefined;
  readonly threadId = undefined;
  readonly #child: ChildProcess;
  readonly #watchdog: Socket;
  /** Whoever last connected to its inspector. */
  #receive: ((reply: InspectorReply) => void) | undefined;
  #stderr = '';
  #overLimit = false;
  #reaped = false;

  constructor(
    {
      env = process.env,
      execPath = ownNode(),
      execArgv = withoutHostFlags(process.execArgv),
      memoryMb,
    }: LinkSettings,
    listener: LinkListener,
  ) {
    // Not imported, so that a service with only threads starts without them.
    const { spawn } = process.getBuiltinModule('node:child_process');
    const { createInterface } = process.getBuiltinModule('node:readline');
    needDescriptors();
    // Told of the limit, V8 collects garbage before the watchdog has cause to kill.
    const heap = memoryMb === undefined ? [] : [`--max-old-space-size=${memoryMb}`];
    const child = spawn(
      execPath,
      [...execArgv, ...heap, ownFile('lib/cjs/process.cjs'), String(memoryMb ?? 0)],
      {
        env: processEnv(env),
        // A child that shared the host's standard output would make it block, and the host with it.
        stdio: ['ignore', 'pipe', 'pipe', 'pipe', 'pipe', 'pipe', 'pipe'],
        // Its own group also spares it the Ctrl-C that starts the host's drain.
        detached: process.platform !== 'win32',
        windowsHide: true,
      },
    );
    child.on('error', ignore).unref();
    if (child.pid === undefined)
      throw new Error(
        existsSync(execPath)
          ? `The system refused to start ${execPath}: it may be out of memory, processes or file descriptors.`
          : `There is no ${execPath} to start. Correct the pool's "execPath".`,
      );
    this.#child = child;
    this.pid = child.pid;

    const pipes = child.stdio.slice(1) as Socket[];
    const [stdout, stderr, down, up, toWatchdog, fromWatchdog] = pipes as [
      Socket,
      Socket,
      Socket,
      Socket,
      Socket,
      Socket,
    ];
    for (const pipe of pipes) pipe.on('error', ignore).unref();
    this.#watchdog = toWatchdog;
    this.writer = new FrameWriter(sinkOf(down));

    const reader = new FrameReader((frame) => listener.frame(frame));
    readFrames({ handle: takeHandle(up) }, reader, () => listener.drained())
      .on('error', ignore)
      .on('close', () => up.destroy())
      .unref();
    this.#passOn(stdout, 1);
    this.#passOn(stderr, 2);
    stderr.on(
      'data',
      (chunk: Buffer) => (this.#stderr = (this.#stderr + chunk.toString()).slice(-STDERR_KEPT)),
    );
    createInterface(fromWatchdog)
      .on('error', ignore)
      .on('line', (line) => {
        if (line === 'memory') this.#overLimit = true;
        else if (line.startsWith('seen ')) withJson<Sighting>(line.slice(5), (seen) => listener.seen(seen));
        else listener.recalled(Number(line));
      });

    const isAlive = (): boolean => this.measure() !== undefined;
    // Node hands this variable down whatever `env` says.
    if (process.env.NODE_V8_COVERAGE ?? env.NODE_V8_COVERAGE)
      child.once('exit', collectAtExit({ hangUp: () => down.destroy(), isAlive }));
    let closed = false;
    runFakeTicks(() => closed);
    child.once('exit', () => {
      runFakeTicks(() => closed);
      this.kill();
      this.#reaped = true;
      down.destroy();
      for (const pipe of [stdout.resume(), stderr.resume()])
        realTimer(OUTPUT_WAIT_MS, () => soon(() => pipe.destroy())).unref();
    });
    // Only now has every frame been read, so only now is it known what had started.
    child.once('close', (exitCode, signal) => {
      closed = true;
      listener.exited(this.#causeOfDeath(exitCode, signal));
    });
  }

  recall(last: number): void {
    this.#watchdog.write(`recall ${last}\n`);
  }

  flagAborted(ticket: number): void {
    this.#watchdog.write(`abort ${ticket}\n`);
  }

  hold(holds: number): void {
    this.#watchdog.write(`hold ${holds}\n`);
  }

  poll(): void {
    // A pipe is read by the event loop alone.
  }

  measure(): number | undefined {
    try {
      return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${this.pid}/status`, 'utf8'))![1]) / 1024;
    } catch {
      return undefined;
    }
  }

  inspect(receive: (reply: InspectorReply) => void): InspectorSession {
    const watchdog = this.#watchdog;
    if (!this.#receive)
      process
        .getBuiltinModule('node:readline')
        .createInterface(watchdog)
        .on('error', ignore)
        .on('line', (line) => withJson<InspectorReply>(line, (reply) => this.#receive!(reply)));
    this.#receive = receive;
    return {
      send: (request) => void watchdog.write(`inspect ${JSON.stringify(request)}\n`),
      close: () => void watchdog.write('disconnect\n'),
    };
  }

  kill(): void {
    // Once the group is empty, its number may become someone else's.
    if (!this.#reaped) killGroup(this.#child.pid!, this.#child.exitCode === null);
  }

  /** For what native code and subprocesses write. Once it is dead, its last words must not wait. */
  #passOn(pipe: Socket, fd: 1 | 2): void {
    const brake: Brake = (on) => void (on ? pipe.pause() : pipe.resume());
    pipe.on('data', (chunk: Buffer) => {
      if (!(this.#receive && chunk.equals(EXIT_NOTICE)))
        OUTLETS[fd].write(chunk, this.#reaped ? undefined : brake);
    });
  }

  #causeOfDeath(exitCode: number | null, signal: string | null): Death {
    const how = signal === null ? { exitCode: exitCode! } : { signal };
    // An exhausted heap and `process.abort()` are the same signal.
    const aborted = signal !== null || exitCode === 134;
    if (
      this.#overLimit ||
      (aborted && /FATAL ERROR.*out of memory|Fatal.* (OOM|out of memory)/.test(this.#stderr))
    ) {
      return { reason: 'memory', ...how };
    }
    const lastWords = exitCode ? LAST_WORDS.exec(this.#stderr)?.[0].slice(0, 500) : undefined;
    return {
      reason: signal === null ? 'exit' : 'signal',
      ...how,
      ...(lastWords && { cause: new Error(lastWords) }),
    };
  }
}

/** A worker that is killed may leave half a line. */
function withJson<Value>(line: string, use: (value: Value) => void): void {
  let value: Value;
  try {
    value = JSON.parse(line) as Value;
  } catch {
    return;
  }
  use(value);
}

/** `spawn` makes its own sockets, with no way to give them `onread`. So the pipe is moved to one that has it. */
function takeHandle(socket: Socket): unknown {
  const owner = socket as Socket & { _handle: unknown };
  const handle = owner._handle;
  owner._handle = null;
  return handle;
}

/** A write ends later, so a batch is copied, and a snapshot is kept until then. */
function sinkOf(pipe: Socket): Sink {
  return {
    write(bytes, start, end, owner) {
      if (!owner || owner.lent) return void pipe.write(Buffer.from(bytes.subarray(start, end)));
      owner.keep();
      pipe.write(bytes.subarray(start, end), () => owner.release());
    },
    flush: ignore,
  };
}
