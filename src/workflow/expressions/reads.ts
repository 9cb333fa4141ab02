import type { Reference } from './references.js';

/** What an expression has to be given. No more is, as a computed field costs an evaluation, and may throw. */
export interface Reads {
  /** The fields of `this`; undefined if it may read any. */
  readonly fields: readonly string[] | undefined;
  readonly inputs: boolean;
  readonly loop: boolean;
}

/** `references` is undefined if they are not known. */
export function readsOf(source: string, references: readonly Reference[] | undefined): Reads {
  const uses = (wanted: string): boolean => references?.some(({ name }) => name === wanted) ?? true;
  // With these two it can reach a variable that the tree does not show, so any mention counts.
  const mayHide = (name: string): boolean => (uses('eval') || uses('arguments')) && source.includes(name);
  const needs = (name: string): boolean => uses(name) || mayHide(name);

  const fields = references?.filter(({ name }) => name === 'this').map(({ field }) => field) ?? [];
  const named = fields.filter(
    (field): field is string => field !== undefined && !(field in Object.prototype),
  );
  const readsAny = named.length < fields.length || (uses('eval') && source.includes('this'));
  return { fields: readsAny ? undefined : named, inputs: needs('inputs'), loop: needs('loop') };
}
