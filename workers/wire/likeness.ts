/** What a worker copies from the host's `process`, so that a task finds there what it would find in-process. */
export interface Likeness {
  /** `argv` after the script. A file that found its own path there would start the service in every worker. */
  readonly args: readonly string[];
  /** Of standard output and standard error. Undefined for one that is no terminal. */
  readonly terminals: readonly (Terminal | undefined)[];
  /** A flag would be inherited, but not a call of `process.setSourceMapsEnabled`. */
  readonly sourceMaps: boolean;
}

export interface Terminal {
  readonly columns: number;
  readonly rows: number;
}

export function likenessOfHost(): Likeness {
  const terminals = [process.stdout, process.stderr].map(({ isTTY, columns, rows }) =>
    isTTY ? { columns, rows } : undefined,
  );
  return { args: process.argv.slice(2), terminals, sourceMaps: process.sourceMapsEnabled };
}
