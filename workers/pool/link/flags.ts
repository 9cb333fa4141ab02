/** Which Node a worker runs on, and which of the host's flags it gets. */

/** They would make a worker fight for the debugger's port, watch files, run something else, or read the host's secrets. */
const HOST_ONLY =
  /^(--env-file.*|--inspect.*|--debug-port|--watch.*|--test.*|--input-type|--eval|--print|-e|-p|-pe|-i|--interactive)$/;

export function withoutHostFlags(flags: readonly string[]): string[] {
  let dropping = false;
  return flags.filter((flag) => {
    // A word that is no flag is the value of the flag before it.
    if (flag.startsWith('-')) dropping = HOST_ONLY.test(flag.split('=')[0]!);
    return !dropping;
  });
}

/** Undefined, which inherits, unless that would stop a thread from loading a file, or add to its own `env`. */
export function threadFlags(env: NodeJS.ProcessEnv | undefined): string[] | undefined {
  const unwanted = env ? /^--(input-type|env-file)/ : /^--input-type/;
  if (!process.execArgv.some((flag) => unwanted.test(flag))) return undefined;
  // A thread refuses flags that belong to the whole process, so only those about loading and rejections are passed on.
  let keeping = false;
  return process.execArgv.filter((flag) => {
    if (flag.startsWith('-'))
      keeping = /^(-r|-C|--require|--import|--conditions|--unhandled-rejections)(=|$)/.test(flag);
    return keeping;
  });
}

export function processEnv(given: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const env = withResolver(given);
  if (!env.NODE_OPTIONS) return env;
  return { ...env, NODE_OPTIONS: withoutHostFlags(wordsOf(env.NODE_OPTIONS)).join(' ') };
}

/** Under Yarn's Plug'n'Play no package can be found without Yarn's hooks, so a pool's own `env` keeps those. */
export function withResolver(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  if (!process.versions.pnp || env.NODE_OPTIONS?.includes('.pnp.')) return env;
  const words = wordsOf(process.env.NODE_OPTIONS ?? '');
  const hooks = words.flatMap((word, index) => {
    if (!word.includes('.pnp.')) return [];
    return word.startsWith('-') ? [word] : [words[index - 1], word];
  });
  return { ...env, NODE_OPTIONS: [...hooks, env.NODE_OPTIONS ?? ''].join(' ') };
}

function wordsOf(options: string): string[] {
  return options.match(/(?:"(?:\\.|[^"\\])*"|\S)+/g) ?? [];
}

/** The host's own executable. That of a single executable application would start the application again, without end. */
export function ownNode(): string {
  if (!process.getBuiltinModule('node:sea').isSea()) return process.execPath;
  throw new Error(
    'The host is a single executable application, which cannot run a worker. Set the pool\'s "execPath" to a Node binary, or use threads.',
  );
}
