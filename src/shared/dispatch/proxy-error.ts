/** No tunnel was opened, so the server was never asked. The message names the proxy, but not its password. */
export class ProxyError extends Error {
  override readonly name = 'ProxyError';

  constructor(
    message: string,
    readonly code = 'ERR_PROXY',
  ) {
    super(message);
  }
}
