export function exercise(sup: unknown, tasks: unknown): Promise<string>;
export const EXPECTED: string;
