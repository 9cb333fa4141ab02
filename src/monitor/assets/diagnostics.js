// What only a monitor with `diagnostics` serves: stacks, `describe` data and profiles. All of it is users' text.
import { headersFor } from './connection.js';
import { h } from './dom.js';

/** A frame of Node itself, of a package or of no file, which is seldom the line to look at. */
const LIBRARY_FRAME = /[( ]node:|[/\\]node_modules[/\\]|<anonymous>[:\d]*\)?$/;

/** Gives the response of a route, or rejects with what the monitor said. */
export async function ask(path, { token, signal }) {
  const request = { headers: headersFor(token), signal, cache: 'no-store' };
  const response = await fetch(new URL(path, import.meta.url), request).catch((cause) => {
    throw new Error('The monitor did not answer.', { cause });
  });
  if (response.ok) return response;
  throw new Error(
    (await response.text()).trim().slice(0, 1000) || `The monitor answered ${response.status}.`,
  );
}

/** A stack, in which the first frame of the application's own code stands out. */
export function stackBlock(stack) {
  const lines = stack.split('\n');
  const own = lines.findIndex((line) => /^\s*at /.test(line) && !LIBRARY_FRAME.test(line));
  const tagOf = (line, index) => (index === own ? 'mark' : LIBRARY_FRAME.test(line) ? 'span.muted' : 'span');
  return h(
    'pre.stack',
    lines.map((line, index) => h(tagOf(line, index), `${line.trimStart()}\n`)),
  );
}

/** Stands where `what` would be, if the monitor had `diagnostics`. */
export function howToTurnOn(what) {
  return h(
    'div.hint',
    h('p', `This monitor does not serve ${what}. To turn them on, give it a token and diagnostics:`),
    h('pre', 'serveMonitor(sup, { port, token, diagnostics: true })'),
  );
}
