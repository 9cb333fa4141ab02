import { defineTask } from 'overtree';

/** The host's, which a second copy of this module would not share. */
export const ledger: string[] = [];

export const record = defineTask({
  name: 'record',
  module: import.meta.url,
  isolation: 'inline',
  run: (entry: string) => void ledger.push(entry),
});
