// The development server asks the registry for the latest version of Next.js, and has no setting against that.
const { fetch } = globalThis;

globalThis.fetch = (input, options) =>
  /^https:/.test(input.url ?? input)
    ? Promise.reject(new Error('These tests stay on loopback.'))
    : fetch(input, options);
