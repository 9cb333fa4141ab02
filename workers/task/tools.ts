/** The compilers and test runners that the user has installed, which overtree does not depend on. */
import { createRequire } from 'node:module';
import { dirname } from 'node:path';

/** From `file`, or else from the working directory: in a monorepo, the tools may belong to the application alone. */
export function findTool(name: string, file: string): string | undefined {
  try {
    return createRequire(file).resolve(name, { paths: [dirname(file), process.cwd()] });
  } catch {
    return undefined;
  }
}

export function loadTool<Tool>(name: string, file: string): Tool | undefined {
  const entry = findTool(name, file);
  return entry === undefined ? undefined : (createRequire(file)(entry) as Tool);
}
