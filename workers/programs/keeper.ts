import type { ChildProcess } from 'node:child_process';
import type { Socket } from 'node:net';
import { ignore } from '../../supervisor/base/deferred.js';

/**
 * Each line of its input lists the programs that are running. When that input ends, the host has died: it kills the
 * last that it was told of, with their groups, and then whatever is in their sessions or carries the mark in `$1`.
 */
const SCRIPT = `
trap '' HUP INT TERM
while read -r line; do pids=$line; done
for pid in $pids; do kill -KILL "-$pid" "$pid"; done
sessions=$(echo none $pids | tr ' ' '|')
for round in 1 2 3 4 5; do
  found=$(echo /proc/[0-9]*/environ | xargs grep -lsF -- "$1"
    echo /proc/[0-9]*/stat | xargs grep -lsE -- "[)] [^Z] [0-9]+ [0-9]+ ($sessions) ")
  [ -n "$found" ] || break
  for file in $found; do file=\${file#/proc/}; kill -KILL "\${file%/*}"; done
done`;

/**
 * A shell that outlives the host by a moment, to end what cannot notice the host's death: a frozen worker, or a
 * program that is not ours. It is a shell because that costs a megabyte, where another Node would cost forty.
 */
export class Keeper {
  #shell: ChildProcess | undefined;

  /** @param mark What all the marks of this host begin with. */
  constructor(private readonly mark: string) {}

  /** One that could not be started, or has been killed, is tried again each time. */
  watch(pids: readonly number[]): void {
    if (process.platform === 'win32') return;
    this.#shell ??= this.#start();
    this.#shell?.stdin!.write(`${pids.join(' ')}\n`);
  }

  /** There is nothing left to watch. */
  dismiss(): void {
    this.#shell?.kill('SIGKILL');
    this.#shell = undefined;
  }

  #start(): ChildProcess | undefined {
    const { spawn } = process.getBuiltinModule('node:child_process');
    let shell: ChildProcess;
    try {
      shell = spawn('/bin/sh', ['-c', SCRIPT, 'overtree-keeper', this.mark], {
        cwd: '/',
        env: { PATH: process.env.PATH },
        stdio: ['pipe', 'ignore', 'ignore'],
        detached: true,
      });
    } catch {
      return undefined;
    }
    shell.on('error', ignore).unref();
    if (shell.pid === undefined) return undefined;
    (shell.stdin as Socket).on('error', ignore).unref();
    return shell.once('exit', () => {
      if (this.#shell === shell) this.#shell = undefined;
    });
  }
}
