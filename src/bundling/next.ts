import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { ownFile } from '../extension.js';
import type { LoaderOptions } from './next-loader.js';
import { MENTION, SCRIPT } from './references.js';

const FOLDER = 'overtree';

/** The parts of a Next.js config that are added to. */
interface NextConfig {
  distDir?: string;
  env?: LoaderOptions['env'];
  experimental?: { serverMinification?: boolean };
  serverExternalPackages?: string[];
  compiler?: { runAfterProductionCompile?: (build: Build) => unknown };
  turbopack?: { rules?: object };
  webpack?: ((config: WebpackConfig, context: WebpackContext) => unknown) | null;
}

interface Build {
  projectDir: string;
  /** Absolute. */
  distDir: string;
}

interface Tracer {
  nodeFileTrace(files: string[], options: { base: string }): Promise<{ fileList: Set<string> }>;
}

/** Its paths are relative to its own folder. */
interface Trace {
  files: string[];
  /** If there is this table, Next.js takes every file that is not in it for a plain one. */
  symlinks?: [index: number, target: string][];
}

interface WebpackConfig {
  module: { rules: object[] };
}

interface WebpackContext {
  nextRuntime?: string;
}

/**
 * Makes task modules work in a Next.js application, in development and in a build. It takes a config, or a function
 * that gives one. It needs esbuild, with which it bundles each task module for workers.
 */
export function withOvertree<Config extends object>(config: Config = {} as Config): Config {
  if (typeof config !== 'function') return extend(config) as Config;
  const makeConfig = config as (...args: unknown[]) => Promise<NextConfig>;
  return (async (...args: unknown[]) => extend(await makeConfig(...args))) as Config;
}

function extend(config: NextConfig): NextConfig {
  const {
    distDir = '.next',
    env = {},
    experimental,
    serverExternalPackages = [],
    compiler,
    turbopack,
    webpack,
  } = config;
  const folder = `${distDir}/${FOLDER}`;
  const options: LoaderOptions = { folder, external: serverExternalPackages, env };
  const loader = { loader: ownFile('lib/cjs/next-loader.cjs'), options };
  const condition = { all: [{ not: 'foreign' }, 'node', { content: MENTION }] };
  return {
    ...config,
    // The classes in a task's `errors` are known by their names, which have to be the same in every bundle.
    experimental: { serverMinification: false, ...experimental },
    serverExternalPackages: [...serverExternalPackages, 'overtree'],
    compiler: {
      ...compiler,
      async runAfterProductionCompile(build) {
        await addToTraces(build);
        await compiler?.runAfterProductionCompile?.(build);
      },
    },
    turbopack: {
      ...turbopack,
      rules: { ...turbopack?.rules, '*.{ts,tsx,mts,cts,js,jsx,mjs,cjs}': { condition, loaders: [loader] } },
    },
    webpack(settings, context) {
      if (context.nextRuntime === 'nodejs')
        settings.module.rules.push({ test: SCRIPT, exclude: /node_modules/, enforce: 'pre', use: [loader] });
      return webpack ? webpack(settings, context) : settings;
    },
  };
}

/**
 * A route's trace lists the files that are deployed with it. Next.js knows nothing of the workers' files, so they are
 * added here, with the packages that they import.
 */
async function addToTraces({ projectDir, distDir }: Build): Promise<void> {
  const folder = join(distDir, FOLDER);
  const server = join(distDir, 'server');
  if (!existsSync(folder)) return;
  const tracer = createRequire(join(projectDir, 'package.json'))('next/dist/compiled/@vercel/nft') as Tracer;
  // What is deployed holds the project and overtree, so it holds this folder.
  let base = projectDir;
  while (relative(base, ownFile('lib')).startsWith('..')) base = dirname(base);
  const { fileList } = await tracer.nodeFileTrace(
    readdirSync(folder).map((name) => join(folder, name)),
    { base },
  );
  const targets = [...fileList]
    .map((name) => join(base, name))
    .map((file) => [file, targetOf(file)] as const);
  for (const name of readdirSync(server, { recursive: true, encoding: 'utf8' })) {
    if (!name.endsWith('.nft.json')) continue;
    const path = join(server, name);
    const trace = JSON.parse(readFileSync(path, 'utf8')) as Trace;
    // Only Turbopack has listed the route's packages by now.
    if (process.env.TURBOPACK && !trace.files.some((file) => file.includes('overtree'))) continue;
    for (const [file, target] of targets) {
      if (target) trace.symlinks?.push([trace.files.length, relative(dirname(path), target)]);
      trace.files.push(relative(dirname(path), file));
    }
    writeFileSync(path, JSON.stringify(trace));
  }
}

function targetOf(file: string): string | undefined {
  return lstatSync(file).isSymbolicLink() ? resolve(dirname(file), readlinkSync(file)) : undefined;
}
