/** A child's path, with each generated id as `#`. Those never repeat, so counts are kept by this instead. */
export function withoutGeneratedIds(path: string): string {
  return path.replace(/(?<=^|\/)#\d+(?=\/|$)/g, '#');
}
