import { paint, stack, type Line } from './table.js';

// The alternate screen, no cursor and no wrapping, which wide characters would otherwise cause.
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const HOME = '\x1b[H';
const CLEAR_LINE = '\x1b[2K';

/** q, Ctrl-C and Ctrl-D. */
const QUIT_KEYS = ['q', 'Q', '\x03', '\x04'];

/** Takes over the terminal until the process exits, however it does. `onQuit` is told when the user wants that. */
export function openScreen(onQuit: () => void): (sections: Line[][], footer: Line) => void {
  const { stdin, stdout } = process;
  let draw = (): void => {};

  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, onQuit);
  // Node puts the input mode back by itself.
  process.once('exit', () => stdout.write(LEAVE));
  if (stdin.isTTY) {
    stdin.setRawMode(true);
    stdin.on('data', (keys) => QUIT_KEYS.some((key) => keys.includes(key)) && onQuit());
  }
  stdout.on('resize', () => draw());
  stdout.write(ENTER);

  return (sections, footer) => {
    draw = () => {
      // A terminal that does not know its size reports zero.
      const [width, height] = [stdout.columns || 80, stdout.rows || 24];
      const body = stack(sections, height - 1);
      const lines = Array.from({ length: height }, (_, row) =>
        row === height - 1 ? footer : (body[row] ?? []),
      );
      stdout.write(HOME + lines.map((line) => CLEAR_LINE + paint(line, width)).join('\n'));
    };
    draw();
  };
}
