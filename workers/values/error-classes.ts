/** The `errors` option. A class cannot cross, so it is known on the other side by its name and its ancestors' names. */
import { isError } from '../../supervisor/base/errors.js';
import { invalidOption, list, misuse, type Rule } from '../../supervisor/base/options.js';
import { disown, hasCrossed, lineageFrom, lineageOf } from './error-layout.js';

export type ErrorClass = abstract new (...args: never[]) => Error;

export const NO_CLASSES: readonly ErrorClass[] = [];

export const errorClasses: Rule<readonly ErrorClass[]> = (value, name) => {
  const classes = [...new Set(list(value, name))].map((item, index) => {
    if (isErrorClass(item)) return item;
    throw invalidOption(`${name}[${index}]`, 'a class that extends Error', item);
  });
  const lineages = classes.map(({ prototype }) => lineageFrom(prototype));
  const twin = classes.find((_, index) => lineages.indexOf(lineages[index]!) !== index);
  if (twin)
    throw misuse(
      `Option "${name}" lists two classes named "${twin.name}", which cannot be told apart outside their thread. Rename one.`,
    );
  return classes;
};

/** Some, such as zod's, do not extend Error, and decide for themselves what their instances are. */
function isErrorClass(value: unknown): value is ErrorClass {
  if (typeof value !== 'function') return false;
  const extendsError = /(^| < )Error$/.test(lineageFrom(value.prototype));
  return extendsError || Object.hasOwn(value, Symbol.hasInstance);
}

/** Gives `thrown`, and the errors in it, the nearest of `classes` that they had before they crossed. */
export function restoreClasses(thrown: unknown, classes: readonly ErrorClass[]): void {
  forEachMistaken(thrown, classes, (error, claimed) => {
    if (hasCrossed(error)) Reflect.setPrototypeOf(error, claimed.prototype as object);
  });
}

/** Where `thrown` was made: keeps an error whose class only has the name of one of `classes` from passing for it. */
export function disownNamesakes(thrown: unknown, classes: readonly ErrorClass[]): void {
  forEachMistaken(thrown, classes, (error, claimed) => {
    // The two have the same ancestors by name, so it crosses as what the listed class extends.
    if (!hasCrossed(error)) disown(error, lineageFrom(Object.getPrototypeOf(claimed.prototype)));
  });
}

/** Visits each error whose lineage names one of `classes` that it is not an instance of. */
function forEachMistaken(
  thrown: unknown,
  classes: readonly ErrorClass[],
  visit: (error: Error, claimed: ErrorClass) => void,
): void {
  if (classes.length === 0) return;
  const nearestFirst = classes
    .map((listed) => ({ listed, ending: ` < ${lineageFrom(listed.prototype)}` }))
    .sort((a, b) => b.ending.length - a.ending.length);
  const errors = new Set([thrown].filter(isError));
  for (const error of errors) {
    try {
      const lineage = ` < ${lineageOf(error)}`;
      const claimed = nearestFirst.find(({ ending }) => lineage.endsWith(ending))?.listed;
      if (claimed && !Object.prototype.isPrototypeOf.call(claimed.prototype, error)) visit(error, claimed);
      for (const { value } of Object.values(Object.getOwnPropertyDescriptors(error)))
        for (const inner of [value as unknown].flat()) if (isError(inner)) errors.add(inner);
    } catch {
      // Looking into it ran the user's code, which threw. It stays as it is.
    }
  }
}
