export function resume(
  overtree: object,
  openJournal: (tasks: never[]) => unknown,
  price: unknown,
): Promise<string>;
export const RESUMED: string;
