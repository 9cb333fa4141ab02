import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { ownFile } from '../extension.js';
import type { LoaderOptions } from './next-loader.js';
import { MENTION, SCRIPT } from './references.js';

const FOLDER = 'overtree';

/** The parts of a Next.js config that are added to. */
interface NextConfig {
  distDir?: string;
  serverExternalPackages?: string[];
  outputFileTracingIncludes?: Record<string, string[]>;
  compiler?: { runAfterProductionCompile?: (build: Build) => unknown };
  turbopack?: { rules?: object };
  webpack?: ((config: WebpackConfig, context: WebpackContext) => unknown) | null;
}

interface Build {
  /** Absolute. */
  distDir: string;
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
    serverExternalPackages = [],
    outputFileTracingIncludes,
    compiler,
    turbopack,
    webpack,
  } = config;
  const folder = `${distDir}/${FOLDER}`;
  const options: LoaderOptions = { folder, external: serverExternalPackages };
  const loader = { loader: ownFile('lib/cjs/next-loader.cjs'), options };
  const condition = { all: [{ not: 'foreign' }, 'node', { content: MENTION }] };
  return {
    ...config,
    serverExternalPackages: [...serverExternalPackages, 'overtree'],
    outputFileTracingIncludes: {
      ...outputFileTracingIncludes,
      '/**': [...(outputFileTracingIncludes?.['/**'] ?? []), `${folder}/*.mjs`],
    },
    compiler: {
      ...compiler,
      async runAfterProductionCompile(build) {
        addToTraces(build.distDir);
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
 * A route's trace lists the files that are deployed with it. Turbopack has applied `outputFileTracingIncludes` before
 * the workers' files exist, so they are added here, to the routes that use overtree.
 */
function addToTraces(distDir: string): void {
  const folder = join(distDir, FOLDER);
  const server = join(distDir, 'server');
  if (!existsSync(folder)) return;
  const workerFiles = readdirSync(folder).map((name) => join(folder, name));
  for (const name of readdirSync(server, { recursive: true, encoding: 'utf8' })) {
    if (!name.endsWith('.nft.json')) continue;
    const path = join(server, name);
    const trace = JSON.parse(readFileSync(path, 'utf8')) as { files: string[] };
    if (!trace.files.some((file) => file.includes('overtree'))) continue;
    trace.files.push(...workerFiles.map((file) => relative(dirname(path), file)));
    writeFileSync(path, JSON.stringify(trace));
  }
}
