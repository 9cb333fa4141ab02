/**
 * The same text, in memory of its own. In V8 a slice keeps alive all of the string that it was cut from, so text
 * that is kept under a limit has to be copied, or its length says nothing of its cost.
 */
export function ownCopy(text: string): string {
  // Slicing a concatenation makes V8 write it out first.
  return ` ${text}`.slice(1);
}
