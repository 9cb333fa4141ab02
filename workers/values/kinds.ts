/** What an object is, as far as crossing goes. */
import { inspect } from 'node:util';

/** From this length, listing an array's keys costs more than asking `inspect`. */
const LONG_ARRAY = 96;
const BRIEFLY = { maxArrayLength: 0, depth: 0, customInspect: false, showHidden: false, colors: false };

/** Whether `array` is just its items, with no holes and no named fields. */
export function isDense(array: unknown[], length: number): boolean {
  if (length >= LONG_ARRAY && hasNoFields(array) && !Array.prototype.includes.call(array, undefined))
    return true;
  const keys = Object.keys(array);
  // Indices come first, so if the last key is one, they all are.
  return keys.length === length && (length === 0 || keys[length - 1] === String(length - 1));
}

/** Only `inspect` can list an array's named fields without making a string of every index. It may say no in error. */
export function hasNoFields(array: unknown[]): boolean {
  return inspect(array, BRIEFLY) === `[ ... ${array.length} more items ]`;
}

/** Node's classes that are not global, and whose state is not in their fields. The rest of a family inherit from these. */
const HOMES = new Map(
  Object.entries({
    async_hooks: 'AsyncLocalStorage AsyncResource',
    crypto:
      'KeyObject X509Certificate Sign Verify DiffieHellman DiffieHellmanGroup ECDH Hash Hmac Cipheriv Decipheriv',
    dns: 'Resolver',
    events: 'EventEmitterAsyncResource',
    fs: 'Dir',
    module: 'SourceMap',
    net: 'BlockList SocketAddress',
    stream: 'Stream',
    string_decoder: 'StringDecoder',
    tls: 'SecureContext',
    util: 'MIMEType MIMEParams',
    v8: 'Serializer Deserializer',
    vm: 'Script',
  }).flatMap(([home, names]) => names.split(' ').map((name) => [name, `node:${home}`] as const)),
);

/** A class of one's own may extend these, and is then its fields. */
const NEUTRAL = ['Object', 'EventTarget', 'Iterator'];

const platformNames = new WeakMap<object, string | undefined>();

/**
 * The name of the platform's class that `value` is an instance of, if its fields are not all there is to it.
 * Undefined for an instance of a user's class, which crosses as a plain object.
 */
export function platformClass(value: object, prototype: object): string | undefined {
  if (!platformNames.has(prototype)) platformNames.set(prototype, findPlatformClass(prototype));
  const name = platformNames.get(prototype);
  if (name !== undefined) return name;
  // Some have no class to be found, such as generators. They have a tag, and no fields.
  const tag = Object.prototype.toString.call(value);
  if (tag === '[object Object]') return undefined;
  return tag === '[object Error]' || Object.keys(value).length === 0 ? tag.slice(8, -1) : undefined;
}

function findPlatformClass(prototype: object | null): string | undefined {
  for (; prototype !== null; prototype = Object.getPrototypeOf(prototype) as object | null) {
    const own = (key: PropertyKey): unknown => Object.getOwnPropertyDescriptor(prototype, key)?.value;
    const tag = own(Symbol.toStringTag);
    if (typeof tag === 'string' && /^(Intl|Temporal|WebAssembly)\.|^(Promise|(Async)?Generator)$/.test(tag))
      return tag;
    const maker = own('constructor');
    if (typeof maker !== 'function' || NEUTRAL.includes(maker.name)) continue;
    const { name } = maker;
    const home = HOMES.get(name);
    // A global of the user's own is enumerable.
    const isGlobal = Object.getOwnPropertyDescriptor(globalThis, name)?.enumerable === false;
    const exports = home ? process.getBuiltinModule(home) : isGlobal && globalThis;
    if (exports && Reflect.get(exports, name) === maker) return name;
    // An addon's, one of another realm, or one that Node has written in C++.
    if (Function.prototype.toString.call(maker).endsWith('{ [native code] }')) return name;
    // Node marks the other objects that it can clone.
    if (Object.getOwnPropertySymbols(prototype).some((key) => key.description === 'messaging_clone_symbol'))
      return name;
  }
  return undefined;
}

/** Whether a MessagePort would deliver `value` as what it is. Some versions of Node clone a URL to `{}`. */
export function clonesNatively(value: object): boolean {
  try {
    return Object.getPrototypeOf(structuredClone(value)) !== Object.prototype;
  } catch {
    return false;
  }
}
