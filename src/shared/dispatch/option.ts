import { misuse, type Rule } from '../../../supervisor/base/options.js';

/** A dispatcher of any major version of undici, such as a `ProxyAgent`. overtree never closes it. */
export interface HttpDispatcher {
  dispatch(options: never, handler: never): unknown;
}

/** The rule for a `dispatcher` option. Its message never shows the value, which may be a proxy's URL. */
export const httpDispatcher: Rule<HttpDispatcher> = (value, name) => {
  if (typeof (Object(value) as Partial<HttpDispatcher>).dispatch === 'function')
    return value as HttpDispatcher;
  throw misuse(`Option "${name}" must be a dispatcher of undici, such as new ProxyAgent(url).`);
};
