import { importYaml } from '../../workflow/contract.js';
import { printable } from '../command.js';

/** The final state as text that parses back to the same value, and in which a terminal finds nothing to obey. */
export async function formatState(state: object, asJson: boolean): Promise<string> {
  const text = asJson ? `${JSON.stringify(state, undefined, 2)}\n` : await toYaml(state);
  return printable(text, { multiline: true });
}

async function toYaml(state: object): Promise<string> {
  const yaml = await importYaml();
  // Text such as "no" is quoted, so that readers of the older YAML agree.
  const document = new yaml.Document(state, { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
  yaml.visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && needsQuotes(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}

/** An escape such as \u001b works only between double quotes, and a block can lose the spaces of a blank first line. */
function needsQuotes(text: string): boolean {
  return /^\s/.test(text) || printable(text, { multiline: true }) !== text;
}

/**
 * Sends what tasks print to `write`, which passes it to standard error, so that standard output holds the state alone.
 * A task that heeds backpressure gets that of standard error. Returns the way to print the state.
 */
export function divertOutput(write: (text: string) => void): (text: string) => void {
  const { stdout, stderr } = process;
  const original = stdout.write.bind(stdout);
  const decoder = new TextDecoder();
  for (const event of ['drain', 'error']) stderr.on(event, () => stdout.emit('drain'));
  stdout.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    write(typeof chunk === 'string' ? chunk : decoder.decode(chunk, { stream: true }));
    const done = rest.findLast((argument) => typeof argument === 'function') as (() => void) | undefined;
    // Whoever waits for this write is told when both real streams have drained.
    if (done) stderr.write('', () => original('', () => done()));
    return stderr.writableLength < stderr.writableHighWaterMark;
  };
  return (text) => void original(text);
}
