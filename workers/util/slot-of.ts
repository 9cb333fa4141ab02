/**
 * Which of so many `slots` a key belongs in. With one slot more, only the keys that belong in the new one move.
 * It is Lamping and Veach's jump hash, seeded with FNV-1a.
 */
export function slotOf(key: string, slots: number): number {
  let state = 0x811c9dc5;
  for (let i = 0; i < key.length; i++) state = Math.imul(state ^ key.charCodeAt(i), 0x01000193);
  let slot = 0;
  for (let next = 0; next < slots; next = Math.floor((slot + 1) / chance(state))) {
    slot = next;
    state = (state + 0x9e3779b9) | 0;
  }
  return slot;
}

/** A number above 0 and at most 1, which every bit of `state` bears on. */
function chance(state: number): number {
  let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (((bits ^ (bits >>> 16)) >>> 0) + 1) / 2 ** 32;
}
