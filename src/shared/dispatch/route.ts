/** Chooses the dispatcher for a request: the option, then the application's global one, then the environment. */
import { Dispatcher } from 'undici';
import { proxyFor, type ProxySetting } from './environment.js';
import { applicationDispatcher } from './global.js';
import type { HttpDispatcher } from './option.js';

export interface Route {
  readonly dispatcher: Dispatcher;
  /** Whether it is overtree's own with no proxy, the only kind that is sure to limit the size of a response. */
  readonly direct: boolean;
}

/**
 * @param idleTimeout In undici's terms. It replaces the dispatcher's own, which may be too short for a slow model.
 * @param own Gives a dispatcher of overtree's own.
 */
export function routeTo(
  url: URL,
  given: HttpDispatcher | undefined,
  idleTimeout: number,
  own: (proxy: ProxySetting | undefined) => Dispatcher,
): Route {
  const theirs = given ?? applicationDispatcher();
  const proxy = theirs ? undefined : proxyFor(url);
  // What `compose` gives has handlers with the callbacks of undici 8, as well as those of the majors before it.
  const dispatcher = new OnOurTerms(theirs ?? own(proxy), idleTimeout).compose((dispatch) => dispatch);
  return { dispatcher, direct: !theirs && !proxy };
}

/** It cannot be closed, so neither can the dispatcher behind it. */
class OnOurTerms extends Dispatcher {
  constructor(
    private readonly target: HttpDispatcher,
    private readonly idleTimeout: number,
  ) {
    super();
  }

  /** `fetch` hands a `MockAgent` the body whole, to be matched. */
  get isMockActive(): unknown {
    return (this.target as { isMockActive?: unknown }).isMockActive;
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const terms = {
      headersTimeout: this.idleTimeout,
      bodyTimeout: this.idleTimeout,
      // A dispatcher that follows redirects would carry a key or a token to another host.
      maxRedirections: 0,
      // As undici 8 does for its earlier majors, which cannot read its HTTP/2 responses.
      allowH2: false,
      // `request` passes this option on, and undici 8 refuses it.
      dispatcher: undefined,
    };
    return this.target.dispatch({ ...options, ...terms } as never, handler as never) as boolean;
  }
}
