// Where the token comes from: this tab's storage, a link, or the form.
import { element } from './dom.js';

const STORAGE_KEY = `overtree token ${new URL('.', import.meta.url).pathname}`;

/**
 * Gives the tokens to try. Take the next only when the last has been refused: a link's token waits its turn, so that
 * a stale link cannot displace a token that works. `onAsk` is told when there is none left, and the form is shown.
 */
export async function* tokens(onAsk) {
  let untried = tokensInLink();
  let wake;
  const offer = (offered) => {
    if (offered.length === 0) return;
    untried = offered;
    wake?.();
  };
  addEventListener('hashchange', () => offer(tokensInLink()));
  element('login').addEventListener('submit', (event) => {
    event.preventDefault();
    offer([element('token').value.trim()]);
  });

  for (let token = stored() || (untried.shift() ?? ''); ; token = untried.shift()) {
    store(token);
    // One that a header cannot carry is wrong without asking.
    if (!/[^\x21-\x7e]/.test(token)) yield token;
    store('');
    if (untried.length > 0) continue;

    onAsk();
    element('refused').hidden = token === '';
    element('login').hidden = false;
    element('token').focus();
    await new Promise((resolve) => (wake = resolve));
    // The cards are not there until the monitor answers, so the keyboard goes on from the header.
    element('header').focus();
    element('login').hidden = true;
    element('token').value = '';
  }
}

/**
 * A link may carry the token after "#", which browsers do not send. It is taken out of the address at once.
 * A "%41" there may be an escape or the token's own text, so this gives each reading.
 */
function tokensInLink() {
  const [, written] = /^#token=(.*)/.exec(location.hash) ?? [];
  if (written === undefined) return [];
  history.replaceState(null, '', location.origin + location.pathname + location.search);
  const decode = (escapes) => written.replace(escapes, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  // The second undoes only what the browser itself escapes.
  const readings = [decode(/%([\da-f]{2})/gi), decode(/%(22|3C|3E|60)/g), written];
  return [...new Set(readings)].filter(Boolean);
}

// A browser may be set to refuse storage. The token is then asked for at each load.

function stored() {
  try {
    return sessionStorage.getItem(STORAGE_KEY);
  } catch {
    return undefined;
  }
}

function store(token) {
  try {
    sessionStorage.setItem(STORAGE_KEY, token);
  } catch {
    // It is still used for as long as the page is open.
  }
}
