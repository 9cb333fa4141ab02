/** Walks among calls. */
import type { Origin } from './origin.js';

interface Member<Call> {
  readonly parent: Call | undefined;
  readonly origin: Origin<Call>;
  readonly children: Iterable<Call> | undefined;
}

/** `call` and its descendants, parents first. */
export function familyOf<Call extends Member<Call>>(call: Call): Call[] {
  const family = [call];
  for (const member of family) for (const child of member.children ?? []) family.push(child);
  return family;
}

/** The calls that may be waiting for `call`: its ancestors, and any that share its work or theirs. */
export function waitersOf<Call extends Member<Call>>(call: Call): Call[] {
  if (!call.parent && call.origin.kind !== 'shared') return [];
  const found = new Set([call]);
  for (const { parent, origin } of found) {
    if (parent) found.add(parent);
    // A caller with no parent holds nothing.
    else if (origin.kind === 'shared')
      for (const caller of origin.callers()) if (caller.parent) found.add(caller);
  }
  return [...found].slice(1);
}
