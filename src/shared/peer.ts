/** Loads optional peers, and says what to install when they are missing or of the wrong version. */
import { messageOf, SupervisorError, toError } from '../../supervisor/base/errors.js';
import { findInstalled } from './installed.js';
import { lazyImport } from './lazy-import.js';
import { isOlder, lineOf, supportOf, type Peer } from './peer-versions.js';

interface Found {
  readonly name: Peer;
  /** Undefined if it is missing, or cannot be read. */
  readonly version: string | undefined;
}

const NOT_FOUND = ['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'];
const NOT_AS_EXPECTED = ['ERR_PACKAGE_PATH_NOT_EXPORTED', 'ERR_REQUIRE_ESM', 'ERR_REQUIRE_ASYNC_MODULE'];

/**
 * Gives a function that imports on first use, as `lazyImport` does. `peers` are all that `feature` needs.
 *
 *     const importClient = lazyPeer('/metrics', ['prom-client'], () => import('prom-client'));
 */
export function lazyPeer<Module extends object>(
  feature: string,
  peers: readonly Peer[],
  load: () => Promise<Module>,
  descriptors?: number,
): () => Promise<Module> {
  return lazyImport(() => importPeer(feature, peers, load), descriptors);
}

/** Rejects with `ERR_MISSING_PEER` if the fault lies in what is installed. It reads files, so keep what it gives. */
export async function importPeer<Module>(
  feature: string,
  peers: readonly Peer[],
  load: () => Module | Promise<Module>,
): Promise<Module> {
  const found = peers.map((name) => ({ name, version: versionOf(name) }));
  const old = found.filter(isTooOld);
  const unread = found.filter(({ version }) => version === undefined);
  if (old.length > 0) {
    // An old copy that another package has brought goes only when that package is upgraded.
    const bringers = found.filter(({ name }) => old.some((each) => supportOf(each.name).via === name));
    const wanted = new Set([...bringers, ...old, ...unread]);
    throw refusal(`${feature} needs ${old.map(whatIsNeeded).join('; and ')}`, [...wanted]);
  }
  try {
    return await load();
  } catch (cause) {
    const { code } = Object(cause) as { code: string };
    const isMissing = NOT_FOUND.includes(code);
    if (isMissing && unread.length > 0)
      throw refusal(`${feature} needs a package that is not installed`, unread, { cause });
    // A missing export is a SyntaxError.
    if (!isMissing && !NOT_AS_EXPECTED.includes(code) && !(cause instanceof SyntaxError)) throw cause;
    const installed = found.map(({ name, version = '' }) => `${name} ${version}`.trim()).join(', ');
    const why = messageOf(toError(cause)).split('\n', 1)[0];
    const known = found.map(({ name }) => ({ name, version: undefined }));
    throw refusal(`${feature} could not load ${installed} (${why})`, known, { cause });
  }
}

function versionOf(name: Peer): string | undefined {
  const { via } = supportOf(name);
  return findInstalled(name, via && findInstalled(via)?.manifest)?.version;
}

function isTooOld({ name, version }: Found): boolean {
  return version !== undefined && isOlder(version, supportOf(name).oldest);
}

function whatIsNeeded({ name, version }: Found): string {
  return `${name} ${supportOf(name).oldest} or later, but ${version} is installed`;
}

function refusal(what: string, wanted: readonly Found[], options?: { cause: unknown }): SupervisorError {
  const message = `${what}. Run: npm install ${wanted.map(toInstall).join(' ')}`;
  return new SupervisorError('ERR_MISSING_PEER', message, options);
}

/** An application keeps its major version if a later release of that will do. */
function toInstall({ name, version }: Found): string {
  const { oldest, newest, install = newest } = supportOf(name);
  const canStay = version !== undefined && lineOf(version) === lineOf(oldest);
  return `${name}@${canStay ? lineOf(oldest) : install}`;
}
