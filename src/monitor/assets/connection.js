// One event stream, read with fetch, since EventSource cannot send the token as a header.

/** A snapshot is due every second, so a stream this quiet is dead, though it has not closed. */
const SILENCE_MS = 10_000;
const LONGEST_PAUSE_MS = 5000;

export const headersFor = (token) => (token ? { authorization: `Bearer ${token}` } : {});

/** Delivers events, and reconnects whenever the stream ends. It resolves once the token is refused, or `signal` aborts. */
export async function follow({ types, token, signal, onEvent, onTrouble }) {
  const url = new URL(`events?types=${types}`, import.meta.url);
  for (let pause = 500; !signal.aborted; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    const stream = new AbortController();
    const end = () => stream.abort();
    let timer;
    const heard = () => {
      clearTimeout(timer);
      timer = setTimeout(end, SILENCE_MS);
    };

    heard();
    signal.addEventListener('abort', end);
    const request = { headers: headersFor(token), signal: stream.signal, cache: 'no-store' };
    const response = await fetch(url, request).catch(() => undefined);
    if (response?.ok) {
      for await (const event of eventsOf(response.body, heard)) {
        pause = 250;
        // A fault in drawing one event must not end the stream.
        if (!signal.aborted) queueMicrotask(() => onEvent(event));
      }
    }
    clearTimeout(timer);
    signal.removeEventListener('abort', end);
    if (response?.status === 401 || signal.aborted) return;
    onTrouble(response && !response.ok ? response.status : undefined);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Ends when the stream does, cleanly or not. */
async function* eventsOf(body, heard) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    heard();
    const lines = (rest + value).split('\n');
    rest = lines.pop();
    for (const line of lines) if (line.startsWith('data: ')) yield JSON.parse(line.slice('data: '.length));
  }
}
