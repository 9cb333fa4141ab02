// Small applications that install the packed tarball, as a user's would.
import { execFile, execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { ROOT, startNode, tempDir } from '../support/index.js';
import exercise from './apps/shared/exercise.cjs';

export { RESUMED } from './apps/shared/resume.cjs';

/** What an application prints when all went well. */
export const EXPECTED = `${exercise.EXPECTED}\n`;

/** Made once for all the files, by run.js. */
export const TARBALL = process.env.OVERTREE_TARBALL;

export const PNPM = 'pnpm@10.34.10';

const newer = process.env.OVERTREE_NEWER_NODE ?? process.execPath;
const newerMajor = parseInt(execFileSync(newer, ['-p', 'process.versions.node'], { encoding: 'utf8' }));

/** For what does not support Node 20. Give it to `t.test` as its options, and to `application`. */
export const NEWER = {
  node: newer,
  skip: newerMajor >= 24 ? false : 'set OVERTREE_NEWER_NODE to the path of Node 24 or later',
};

/** The Node that runs these tests, and the newer one if that is another. */
export const NODES = [...new Set([process.execPath, newer])];

const DRIVER = 'node_modules/better-sqlite3';
const DRIVER_BINARY = `${DRIVER}/build/Release/better_sqlite3.node`;
const driverVersion = () => JSON.parse(readFileSync(join(ROOT, DRIVER, 'package.json'), 'utf8')).version;

const QUIET = {
  CI: '1',
  NO_COLOR: '1',
  DO_NOT_TRACK: '1',
  NEXT_TELEMETRY_DISABLED: '1',
  YARN_ENABLE_TELEMETRY: '0',
  PM2_DISABLE_VERSION_CHECK: 'true',
  PM2_DISCRETE_MODE: 'true',
  npm_config_update_notifier: 'false',
};

/** A copy of `apps/NAME` for each name, in a folder that goes with the test. Nothing is installed in it. */
export function folder(t, names, { node = process.execPath } = {}) {
  const dir = tempDir(t);
  for (const name of [names].flat())
    cpSync(join(import.meta.dirname, 'apps', name), dir, { recursive: true });
  return commandsIn(dir, node);
}

function commandsIn(dir, node) {
  // What `npm run` says of this project is not the application's.
  const inherited = Object.entries(process.env).filter(
    ([key]) => !/^(npm_(package|lifecycle|config_(local_)?prefix)|TAP_)/.test(key),
  );
  const PATH = [join(dir, 'node_modules/.bin'), dirname(node), process.env.PATH].join(delimiter);
  const env = { ...Object.fromEntries(inherited), ...QUIET, PATH };

  /** Runs a shell command to its end. It never rejects. */
  const attempt = (command, options = {}) =>
    new Promise((resolve) => {
      const settings = { cwd: dir, timeout: 240_000, ...options, env: { ...env, ...options.env } };
      execFile('sh', ['-c', command], settings, (error, stdout, stderr) =>
        resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
      );
    });

  /** Like `attempt`, for a command that must succeed. */
  async function run(command, options) {
    const result = await attempt(command, options);
    if (result.code === 0) return result;
    throw new Error(`"${command}" ended with ${result.code}.\n${result.stdout}${result.stderr}`);
  }

  return {
    dir,
    env,
    node,
    attempt,
    run,
    /** The same folder, with another Node. */
    on: (other) => commandsIn(dir, other),
    /** A folder inside this one. */
    in: (name) => commandsIn(join(dir, name), node),
    install: (...packages) =>
      run(
        `npm install --include=dev --no-audit --no-fund --prefer-offline --ignore-scripts ${packages.join(' ')}`,
      ),
    read: (file) => readFileSync(join(dir, file), 'utf8'),
    write(file, text) {
      mkdirSync(dirname(join(dir, file)), { recursive: true });
      writeFileSync(join(dir, file), text);
    },
  };
}

/**
 * A `folder` in which npm has installed its own dependencies, `packages` and the tarball. With `sqlite`, it also has
 * better-sqlite3 if this Node needs that.
 */
export async function application(t, names, { packages = [], sqlite = false, ...options } = {}) {
  const app = folder(t, names, options);
  const driver = sqlite && !isBuiltin('node:sqlite') ? [`better-sqlite3@${driverVersion()}`] : [];
  await app.install(...packages, ...driver, TARBALL);
  // To compile it takes minutes, so the repository's build of the same version stands in for its install script.
  if (driver.length > 0) cpSync(join(ROOT, DRIVER_BINARY), join(app.dir, DRIVER_BINARY));
  return app;
}

/** Starts Node in `app`, and waits for it to print the address that it serves. */
export async function startServer(t, { dir, env, node }, args, more = {}) {
  const server = startNode(t, args, { execPath: node, cwd: dir, env: { ...env, ...more } });
  const [url] = await server.printed(/http:\/\/127\.0\.0\.1:\d+(?=\s)/);
  return { ...server, url };
}
