// A browser opens at most six HTTP/1.1 connections to a server, so with a stream in each of six tabs, nothing else
// would load. The tabs of one monitor therefore share a stream: the leader reads it, and passes on what it gets.
//
// - Each leader has a rank, and a tab heeds only the highest that it has heard of. A leader that is outranked stops.
// - A new tab leads at once, with a rank below those of older tabs, so it never waits and never displaces them.
// - When the leader leaves or goes quiet, as a frozen tab does, each of the others leads with a rank above the old one.
//
// Web Locks would be simpler, but a page that is served over plain HTTP from another machine does not have them.
import { follow } from './connection.js';

const BEAT_MS = 1000;
const QUIET_MS = 3500;

/**
 * Like `follow`, and it resolves once the token is refused. `onHandover` is told when the leader has been lost, as
 * events may be missed until the next one has connected.
 */
export function followWithOtherTabs({ types, token, onEvent, onTrouble, onHandover }) {
  // Channels cannot be listed, so only a tab that has the token can find this one.
  const channel = new BroadcastChannel(JSON.stringify([import.meta.url, types, token]));
  const closed = new AbortController();
  let rank;
  /** Ends this tab's own stream. It is set while this tab leads. */
  let leading;
  let timer;

  function deliver({ event, trouble }) {
    if (event) onEvent(event);
    if (trouble) onTrouble(trouble.status);
  }

  function relay(news) {
    channel.postMessage({ rank, ...news });
    deliver(news);
  }

  async function lead(newRank) {
    rank = newRank;
    const { signal } = (leading = new AbortController());
    clearTimeout(timer);
    const beat = setInterval(() => relay({}), BEAT_MS);
    signal.addEventListener('abort', () => clearInterval(beat));
    relay({});
    await follow({
      types,
      token,
      signal,
      onEvent: (event) => relay({ event }),
      onTrouble: (status) => relay({ trouble: { status } }),
    });
    if (!signal.aborted) closed.abort();
  }

  function takeOver() {
    onHandover();
    void lead(Math.max(0, Math.ceil(rank)) + Math.random());
  }

  function listen() {
    leading?.abort();
    leading = undefined;
    clearTimeout(timer);
    timer = setTimeout(takeOver, QUIET_MS);
  }

  function leave() {
    if (leading) channel.postMessage({ rank, left: true });
    listen();
  }

  channel.onmessage = ({ data }) => {
    if (data.rank < rank) return;
    if (data.rank > rank && !leading) onHandover();
    rank = data.rank;
    listen();
    if (data.left) takeOver();
    else deliver(data);
  };
  addEventListener('pagehide', leave, { signal: closed.signal });
  void lead(-performance.timeOrigin - performance.now() - Math.random());

  return new Promise((resolve) => {
    closed.signal.addEventListener('abort', () => {
      leave();
      clearTimeout(timer);
      channel.close();
      resolve();
    });
  });
}
