const ADVICE = "A thread cannot do this: give the task isolation: 'process'.";

/** What Node refuses on a thread, for some arguments or for all. */
const REFUSED = /^(chdir|umask|abort|dlopen|initgroups|setgroups|sete?[ug]id)$/;

/** Has the errors of what only a process can do name the fix. They get it as they are thrown, however they end up. */
export function explainThreadLimits(): void {
  for (const name of Object.keys(process).filter((key) => REFUSED.test(key))) {
    const apply = (target: () => unknown, self: unknown, args: unknown[]): unknown => {
      try {
        return Reflect.apply(target, self, args);
      } catch (error) {
        throw isThreadLimit(error) ? withAdvice(error) : error;
      }
    };
    Reflect.set(process, name, new Proxy(Reflect.get(process, name) as () => unknown, { apply }));
  }
}

function isThreadLimit(error: unknown): error is Error {
  const { code, message } = Object(error) as Partial<NodeJS.ErrnoException>;
  return code === 'ERR_WORKER_UNSUPPORTED_OPERATION' || /did not self-register/.test(String(message));
}

function withAdvice(error: Error): Error {
  const message = `${error.message.replace(/\.$/, '')}. ${ADVICE}`;
  error.stack = error.stack?.replace(error.message, () => message);
  error.message = message;
  return error;
}
