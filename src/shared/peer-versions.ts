/** Which versions of each optional peer work. package.json accepts any, so that overtree installs beside anything. */

export interface Support {
  /** Anything older is refused. */
  readonly oldest: string;
  /** The newest release line that is known to work. A later one is tried all the same. */
  readonly newest: string;
  /** The line that messages say to install, if `newest` does not run on every Node that overtree does. */
  readonly install?: string;
  /** The package whose copy of this one is used, if not the application's. */
  readonly via?: 'bullmq';
}

const SUPPORT = {
  // 0.3 speaks an earlier protocol, and 1.0 reports every error of a server as an internal one.
  '@a2a-js/sdk': { oldest: '1.1.0', newest: '1' },
  // Earlier majors stream other parts, and the first releases of anthropic 2 pass a refusal as an answer.
  // The newest lines need Node 22.
  '@ai-sdk/anthropic': { oldest: '2.0.10', newest: '4', install: '3' },
  '@ai-sdk/openai-compatible': { oldest: '1.0.0', newest: '3', install: '2' },
  '@jitl/quickjs-wasmfile-release-sync': { oldest: '0.31.0', newest: '0.32' },
  '@modelcontextprotocol/client': { oldest: '2.0.0', newest: '2' },
  // 13 needs Node 22, which has SQLite of its own.
  'better-sqlite3': { oldest: '12.0.0', newest: '12' },
  // Earlier ones ask the server for its version even when told not to, and a queue made while it is away never works.
  bullmq: { oldest: '5.58.0', newest: '6' },
  esbuild: { oldest: '0.19.0', newest: '0.28' },
  // Earlier ones do not report in time that a database does not exist.
  ioredis: { oldest: '5.8.2', newest: '6', via: 'bullmq' },
  pg: { oldest: '8.11.0', newest: '8' },
  'prom-client': { oldest: '14.0.0', newest: '15' },
  'quickjs-emscripten-core': { oldest: '0.31.0', newest: '0.32' },
  yaml: { oldest: '2.0.0', newest: '2' },
} satisfies Record<string, Support>;

export type Peer = keyof typeof SUPPORT;

export function supportOf(peer: Peer): Support {
  return SUPPORT[peer];
}

/** A prerelease counts as its release. A version that makes no sense is older than nothing. */
export function isOlder(version: string, than: string): boolean {
  const [ours, theirs] = [numbersOf(version), numbersOf(than)];
  const at = theirs.findIndex((number, index) => number !== ours[index]);
  return at >= 0 && ours[at]! < theirs[at]!;
}

/** The releases that are compatible with `version`, as npm names them: `5` for 5.1.0, and `0.3` for 0.3.1. */
export function lineOf(version: string): string {
  const [major, minor] = numbersOf(version);
  return major === 0 ? `0.${minor}` : String(major);
}

function numbersOf(version: string): number[] {
  return version.split('.', 3).map((part) => parseInt(part, 10));
}
