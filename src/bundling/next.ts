import { ownFile } from '../extension.js';
import type { LoaderOptions } from './next-loader.js';
import { MENTION, SCRIPT } from './references.js';

/** The parts of a Next.js config that are added to. */
interface NextConfig {
  distDir?: string;
  serverExternalPackages?: string[];
  outputFileTracingIncludes?: Record<string, string[]>;
  turbopack?: { rules?: object };
  webpack?: ((config: WebpackConfig, context: WebpackContext) => unknown) | null;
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
  return (async (...args: unknown[]) =>
    extend((await Reflect.apply(config, undefined, args)) as NextConfig)) as Config;
}

function extend(config: NextConfig): NextConfig {
  const {
    distDir = '.next',
    serverExternalPackages = [],
    outputFileTracingIncludes,
    turbopack,
    webpack,
  } = config;
  const folder = `${distDir}/overtree`;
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
