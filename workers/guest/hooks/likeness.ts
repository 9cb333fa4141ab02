import type { Likeness, Terminal } from '../../wire/likeness.js';

const TERMINAL_METHODS =
  /^(getColorDepth|hasColors|getWindowSize|cursorTo|moveCursor|clearLine|clearScreenDown)$/;

export function takeOn({ args, terminals: [out, error], sourceMaps }: Likeness): void {
  process.argv.splice(2, Infinity, ...args);
  if (sourceMaps) process.setSourceMapsEnabled(true);
  if (out) actAsTerminal(process.stdout, out);
  if (error) actAsTerminal(process.stderr, error);
}

/** What is written to the stream reaches the host's terminal, so it can do all that a terminal's stream does. */
function actAsTerminal(stream: NodeJS.WriteStream, size: Terminal): void {
  const { prototype } = process.getBuiltinModule('node:tty').WriteStream;
  const methods = Object.entries(prototype).filter(([name]) => TERMINAL_METHODS.test(name));
  Object.assign(stream, { isTTY: true }, size, Object.fromEntries(methods));
}
