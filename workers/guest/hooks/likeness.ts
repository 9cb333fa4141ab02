import type { Likeness, Terminal } from '../../wire/likeness.js';

const TERMINAL_METHODS =
  /^(getColorDepth|hasColors|getWindowSize|cursorTo|moveCursor|clearLine|clearScreenDown)$/;

const [, OWN_SCRIPT = ''] = process.argv;

export function takeOn({ argv, terminals: [out, error] }: Likeness): void {
  process.argv.splice(0, Infinity, ...argv);
  if (out) actAsTerminal(process.stdout, out);
  if (error) actAsTerminal(process.stderr, error);
}

/** A module that compares its own path with `argv[1]` is asking whether to start the service. While it loads, it is not. */
export async function asLibrary<Result>(load: () => Promise<Result>): Promise<Result> {
  const [, script] = process.argv;
  if (script === undefined || script === OWN_SCRIPT) return load();
  process.argv[1] = OWN_SCRIPT;
  try {
    return await load();
  } finally {
    process.argv[1] = script;
  }
}

/** What is written to the stream reaches the host's terminal, so it can do all that a terminal's stream does. */
function actAsTerminal(stream: NodeJS.WriteStream, size: Terminal): void {
  const { prototype } = process.getBuiltinModule('node:tty').WriteStream;
  const methods = Object.entries(prototype).filter(([name]) => TERMINAL_METHODS.test(name));
  Object.assign(stream, { isTTY: true }, size, Object.fromEntries(methods));
}
