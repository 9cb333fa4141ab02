/** Which of the host's Node flags a worker gets. */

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
  // A thread refuses flags that belong to the whole process, so only those about loading are passed on.
  let keeping = false;
  return process.execArgv.filter((flag) => {
    if (flag.startsWith('-')) keeping = /^(-r|-C|--require|--import|--conditions)(=|$)/.test(flag);
    return keeping;
  });
}

export function processEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  if (!env.NODE_OPTIONS) return env;
  const flags = env.NODE_OPTIONS.match(/(?:"(?:\\.|[^"\\])*"|\S)+/g) ?? [];
  return { ...env, NODE_OPTIONS: withoutHostFlags(flags).join(' ') };
}
