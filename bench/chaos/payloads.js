import { seeded } from './plan.js';

const MB = 2 ** 20;
const random = seeded(0);
const bytes = Buffer.alloc(5 * MB).map(() => 256 * random());
const text = bytes.toString('base64', 0, 4 * MB);

/** From 1 to 4 MB of noise, as bytes or as text. Each id has a different stretch of it. */
export function payloadOf(id, form) {
  const start = id % MB;
  const end = start + MB + ((id * 7919) % (3 * MB));
  return form === 'text' ? text.slice(start, end) : bytes.subarray(start, end);
}

export function isPayloadOf(id, form, value) {
  const payload = payloadOf(id, form);
  return form === 'text' ? value === payload : Buffer.isBuffer(value) && payload.equals(value);
}
