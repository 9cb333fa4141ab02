// One event stream, read with fetch, since EventSource cannot send the token as a header.

/** A snapshot is due every second, so a stream this quiet is dead, though it has not closed. */
const SILENCE_MS = 10_000;
const LONGEST_PAUSE_MS = 5000;

/** Delivers events, reconnecting for ever. It resolves only if the token is refused. */
export async function follow({ types, token, onEvent, onTrouble }) {
  const url = new URL(`events?types=${types}`, import.meta.url);
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  for (let pause = 500; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    const silence = new AbortController();
    let timer;
    const heard = () => {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
    };

    heard();
    const response = await fetch(url, { headers, signal: silence.signal }).catch(() => undefined);
    if (response?.ok) {
      for await (const event of eventsOf(response.body, heard)) {
        pause = 250;
        // A fault in drawing one event must not end the stream.
        queueMicrotask(() => onEvent(event));
      }
    }
    clearTimeout(timer);
    if (response?.status === 401) return;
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
