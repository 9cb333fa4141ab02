// This file runs inside QuickJS, once for each engine. Its value is the function that sets the engine up.
// sandbox/loans.ts describes the form in which values arrive.
(function setUp(fetchEntries) {
  'use strict';
  const { defineProperty, getPrototypeOf, hasOwn } = Object;
  const MOST_COMPILED = 1000;
  const compiled = new Map();

  const put = (target, key, value) =>
    defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true });

  const unwrap = ({ value, loan, length }) => (loan === undefined ? value : borrow(loan, length));

  /** A private copy of one of the host's values, which is filled in as it is read. */
  function borrow(loan, length) {
    let complete = false;
    const entries = (key) => JSON.parse(fetchEntries(JSON.stringify([loan, key])));
    const loadOne = (copy, key) => {
      if (complete || typeof key === 'symbol' || hasOwn(copy, key)) return copy;
      for (const [name, wrapped] of entries(key)) if (!hasOwn(copy, name)) put(copy, name, unwrap(wrapped));
      return copy;
    };
    const loadAll = (copy) => {
      if (complete) return copy;
      complete = true;
      for (const [name, wrapped] of entries(null)) {
        const value = hasOwn(copy, name) ? copy[name] : unwrap(wrapped);
        // Fields that were read early must take their place in the order.
        if (length === undefined) delete copy[name];
        put(copy, name, value);
      }
      return copy;
    };
    return new Proxy(length === undefined ? {} : new Array(length), {
      get: (copy, key) => loadOne(copy, key)[key],
      has: (copy, key) => key in loadOne(copy, key),
      getOwnPropertyDescriptor: (copy, key) => Reflect.getOwnPropertyDescriptor(loadOne(copy, key), key),
      ownKeys: (copy) => Reflect.ownKeys(loadAll(copy)),
      set: (copy, key, value) => Reflect.set(loadAll(copy), key, value),
      defineProperty: (copy, key, field) => Reflect.defineProperty(loadAll(copy), key, field),
      deleteProperty: (copy, key) => Reflect.deleteProperty(loadAll(copy), key),
      preventExtensions: (copy) => Reflect.preventExtensions(loadAll(copy)),
    });
  }

  /** Refuses what JSON would silently turn into null or {}. */
  function onlyData(_key, value) {
    const type = typeof value;
    if (type === 'string' || type === 'boolean' || value === null || value === undefined) return value;
    if (type === 'number' ? Number.isFinite(value) : Array.isArray(value)) return value;
    const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (kind === 'Object') return value;
    throw new TypeError(`it gives ${type === 'number' ? value : `a ${kind}`}, which is not JSON data`);
  }

  /** Only an expression that is given `error` has a variable of that name. */
  function compile(source, variables) {
    const key = `${variables} ${source}`;
    if (compiled.has(key)) return compiled.get(key);
    if (compiled.size >= MOST_COMPILED) compiled.clear();
    const names = ['inputs', 'loop', 'input', 'error'].slice(0, variables);
    compiled.set(key, new Function(...names, `'use strict'; return (${source}\n);`));
    return compiled.get(key);
  }

  function evaluate(request) {
    const { source, asTest, roots, readings: given } = JSON.parse(request);
    readings = given;
    wantsReadings = false;
    const answer = answerTo(source, asTest, roots);
    // The expression may have caught what was thrown at it.
    return wantsReadings ? '{"wantsReadings":true}' : answer;
  }

  function answerTo(source, asTest, roots) {
    try {
      const value = compile(source, roots.length - 1).call(...roots.map(unwrap));
      return JSON.stringify({ value: asTest ? Boolean(value) : value }, onlyData);
    } catch (error) {
      return JSON.stringify({ error: String(error) });
    }
  }

  // The clock and random numbers are all that can make two evaluations differ. sandbox/readings.ts says what replaces them.
  let readings;
  let wantsReadings = false;
  const { now } = Date;
  const { random } = Math;

  function read() {
    if (readings !== null) return readings;
    wantsReadings = true;
    throw new Error('The readings have yet to be taken');
  }

  /** The next 32 bits of the generator sfc32. A journal holds only the seed, so this is a stored format. */
  function nextBits(seed) {
    const [a, b, c, count] = seed;
    const bits = (a + b + count) | 0;
    seed[0] = b ^ (b >>> 9);
    seed[1] = (c + (c << 3)) | 0;
    seed[2] = (((c << 21) | (c >>> 11)) + bits) | 0;
    seed[3] = (count + 1) | 0;
    return bits >>> 0;
  }

  Date.now = () => read()?.time ?? now();
  Math.random = () => {
    const seed = read()?.seed;
    return seed ? ((nextBits(seed) >>> 11) * 2 ** 32 + nextBits(seed)) / 2 ** 53 : random();
  };
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: (Real) => String(new Real(Real.now())),
    construct: (Real, args, kind) => Reflect.construct(Real, args.length > 0 ? args : [Real.now()], kind),
  });

  // Once a prototype is frozen, `counts.constructor = 1` on an ordinary object would throw. A setter mends that.
  const reachable = new Set([globalThis]);
  for (const key of Object.getOwnPropertyNames(Object.prototype)) {
    if (key === '__proto__') continue;
    const inherited = Object.prototype[key];
    reachable.add(inherited);
    defineProperty(Object.prototype, key, {
      get: () => inherited,
      set(value) {
        put(this, key, value);
      },
    });
  }

  // Every expression shares this engine. With all that they can reach frozen, none can leave anything for another.
  const unnamed = [function* () {}, async function () {}, async function* () {}, ''.matchAll(/./g)];
  for (const iterable of [[], '', new Map(), new Set()]) unnamed.push(iterable[Symbol.iterator]());
  unnamed.push([].values().map?.(String), globalThis.Iterator?.from({ next() {} }));
  for (const value of unnamed) reachable.add(value);
  for (const value of reachable) {
    if (Object(value) !== value) continue;
    reachable.add(getPrototypeOf(Object.freeze(value)));
    for (const key of Reflect.ownKeys(value)) {
      const field = Reflect.getOwnPropertyDescriptor(value, key);
      reachable.add(field.value).add(field.get).add(field.set);
    }
  }
  reachable.clear();

  return evaluate;
});
